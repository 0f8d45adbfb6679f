"""The use cases. Each takes plain arguments and returns a result."""
