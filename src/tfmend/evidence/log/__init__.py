"""Engine output in any wrapping, read into runs."""
