"""The evidence in order, and what each run did to each object. Pure."""
