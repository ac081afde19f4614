"""Sparse matrices: products and structure."""
