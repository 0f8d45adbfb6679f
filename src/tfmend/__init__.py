"""Find and recover the replacements that a failed Terraform or OpenTofu apply lost."""
