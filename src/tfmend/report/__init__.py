"""The words and the formats in which tfmend says what it found."""
