"""Grouping, interpolation and attention over neighbours."""
