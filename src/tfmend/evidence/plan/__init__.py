"""The three forms of a plan, read into one record."""
