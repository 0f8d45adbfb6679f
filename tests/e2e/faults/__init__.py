"""Makes real engines fail on demand, and checks what tfmend then does about it."""
