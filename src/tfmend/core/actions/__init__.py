"""The verdicts on Terraform's actions, which leave no trace in the state."""
