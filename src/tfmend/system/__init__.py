"""The engine, signals, files and the store. Only this folder starts programs."""
