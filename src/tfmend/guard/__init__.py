"""`tfmend plan`, `tfmend apply` and the stand-ins: the engine's own commands, with what was lost added."""
