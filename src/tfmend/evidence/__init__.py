"""Bytes to frozen records: plan, state, configuration and log."""
