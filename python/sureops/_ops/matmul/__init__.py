"""Matrix products of row groups."""
