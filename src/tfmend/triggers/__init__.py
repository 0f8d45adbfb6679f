"""The graph of replace_triggered_by items, and what fires on which engine. Pure."""
