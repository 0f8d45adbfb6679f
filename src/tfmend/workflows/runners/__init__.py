"""What runs each operation."""
