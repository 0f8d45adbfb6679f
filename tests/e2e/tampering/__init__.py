"""Makes an approved plan fail, tampers with what its recovery will find, and reads the ledger."""
