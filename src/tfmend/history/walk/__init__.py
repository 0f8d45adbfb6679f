"""Comparing each known state with the one before it, from the present backwards."""
