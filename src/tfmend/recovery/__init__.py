"""From findings to a list of operations, and whether a plan is the right one. Pure."""
