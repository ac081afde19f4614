"""Scatter and segment reductions."""
