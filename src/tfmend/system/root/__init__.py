"""What a root module's folder holds: its configuration, variables, state and saved plans."""
