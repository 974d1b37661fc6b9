"""What a station keeps: the ledger, and the history, occupancy and heat map in it."""
