"""The rules of `tfmend check`, and what they share. Pure."""
