"""The steps of a recovery. Each is given how things stand, and returns how they stand after it."""
