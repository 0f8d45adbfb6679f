"""An engine's output, as a CI system, a terminal or a paste has left it."""
