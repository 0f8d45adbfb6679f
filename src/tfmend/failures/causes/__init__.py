"""Matches an error to a cause, such as throttling. signatures.py has the known errors, and classify.py the matching."""
