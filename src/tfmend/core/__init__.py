"""From the graph of triggers to the verdicts. analysis.py has the whole of it on one screen."""
