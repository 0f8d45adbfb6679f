"""Past versions of a state, from a folder or a backend. Nothing here writes."""
