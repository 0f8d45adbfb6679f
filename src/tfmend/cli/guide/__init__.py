"""The wizard: its questions, and running what was chosen."""
