"""Flags, prompts and printing. Only this folder talks to the user."""
