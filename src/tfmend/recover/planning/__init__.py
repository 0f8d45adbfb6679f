"""Deciding which operations a recovery needs. Start with planner.py. Nothing here runs the engine or writes a file."""
