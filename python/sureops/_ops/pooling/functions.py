"""Normalising and pooling groups of points."""

__all__: list[str] = []
