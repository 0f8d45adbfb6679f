"""What tfmend needs from the machine: running the engine, signals, files, and the store under .tfmend/.

"The engine" is the terraform or tofu program. Only this folder starts programs.
"""
