"""Why an apply failed, and what it left behind.

Start with kinds.py, which has the two results, `Failure` and `Leftover`. explain.py finds the failures, with the table
of known errors in causes/. leftovers.py and orphans.py find the leftovers. masking/ keeps secrets out of both.
"""
