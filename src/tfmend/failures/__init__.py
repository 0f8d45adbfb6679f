"""Why an apply failed, and what it left behind."""
