"""What `tfmend check` prints, one file a format."""
