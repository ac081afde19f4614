"""Boxes, non-maximum suppression, SSD and a checked gather."""
