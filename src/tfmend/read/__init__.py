"""Bytes to records: a plan, a log, a state and a configuration. Nothing here opens a file."""
