"""Rotated boxes: overlap, non-maximum suppression, and the points inside them."""
