"""The only place that starts terraform, tofu or terragrunt."""
