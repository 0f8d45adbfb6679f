"""`tfmend wizard`: a recovery as a few questions at a terminal."""
