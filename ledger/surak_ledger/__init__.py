"""The gate that derives each of the ledger's claims again."""
