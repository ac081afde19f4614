"""Sorting and combining indexed rows."""

__all__: list[str] = []
