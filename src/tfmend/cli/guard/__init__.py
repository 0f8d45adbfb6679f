"""What `tfmend apply` does around the engine."""
