"""Searches for the points near each query."""
