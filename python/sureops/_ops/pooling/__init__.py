"""Normalising and pooling groups of points."""
