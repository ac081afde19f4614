"""Sorting points into the cells of a grid."""
