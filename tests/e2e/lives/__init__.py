"""Follows a team's root through releases, failures, retries and renames, and checks each report against the ledger."""
