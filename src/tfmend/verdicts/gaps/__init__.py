"""Changes in state that no run accounts for, and what they owe."""
