"""Which plans, logs and states belong together, and what each run did to each object."""
