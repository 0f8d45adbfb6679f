"""What an error means, and what it proves about its operation. Pure."""
