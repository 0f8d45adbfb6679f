"""A configuration: its modules, blocks and expressions, parsed only as far as they are asked about."""
