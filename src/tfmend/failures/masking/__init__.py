"""Keeps secrets out of the errors that a report quotes.

secrets.py gathers the known secrets from the plan, the state and the variables, and masker.py replaces them in a text.
encodings.py finds them when they are escaped or encoded. shapes.py recognises other secrets by their look.
"""
