"""Sparse matrices: products and structure."""

__all__: list[str] = []
