"""The steps of a recovery, which loop.py calls. Each takes the Outcome so far and returns a new one (see job.py)."""
