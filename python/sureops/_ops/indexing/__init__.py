"""Sorting and combining indexed rows."""
