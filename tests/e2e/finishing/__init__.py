"""Makes a plan fail, and lets `resume` or `--retry` finish it, through more faults."""
