"""`tfmend plan`, `tfmend apply` and the stand-ins: the engine's own commands, with lost replacements added.

A stand-in is `tfmend-terraform` or `tfmend-tofu`, run in the engine's place. To guard a plan or an apply is to add
-replace for what earlier applies lost, and to save enough of this apply to know what it loses. Start at `run_command`
in dispatch.py.
"""
