"""Parsers that turn the bytes of a plan, a log, a state or a configuration into records. None opens a file.

Start at `plan/plan.py`, `log/reader.py`, `state.py` and `config/modules.py`. Throughout tfmend, "the engine" means
Terraform or OpenTofu, and "the evidence" means the plans, logs and states that tfmend was given or has found.
"""
