"""Adds tripwires to the random roots, makes a release fail, and goes on with the bare engine alone."""
