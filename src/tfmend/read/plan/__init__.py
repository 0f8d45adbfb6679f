"""A plan in each of its forms: the saved file, `show -json`, and as a log prints it."""
