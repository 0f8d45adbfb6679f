"""What the configuration says about triggers."""
