"""Matching an error to a cause, such as a throttle."""
