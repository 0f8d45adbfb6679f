"""Keeping secrets out of the errors that a report quotes."""
