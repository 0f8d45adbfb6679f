"""Makes an apply fail on the real AWS provider, against moto, and judges what tfmend then does."""
