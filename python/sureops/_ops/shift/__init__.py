"""The learned shift of Shift-GCN."""
