"""Programs assign their tuning switches here. None of them changes anything."""
