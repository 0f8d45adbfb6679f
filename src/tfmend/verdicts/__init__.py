"""What the evidence shows to be owed, and what became of it. Pure."""
