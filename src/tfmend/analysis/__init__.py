"""Records to findings. Pure: no file, clock, process or terminal."""
