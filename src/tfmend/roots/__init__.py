"""`--recursive`: one report on many root modules or Terragrunt units."""
