"""Fetching a state's past versions from wherever they are kept."""
