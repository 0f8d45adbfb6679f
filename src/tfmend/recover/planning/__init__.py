"""From findings to the operations of a recovery. These decisions change nothing."""
