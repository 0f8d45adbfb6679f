"""`tfmend check`: triggers that cannot fire or can be lost, found before any apply."""
