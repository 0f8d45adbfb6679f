"""`tfmend ci`: the job after an apply in a pipeline."""
