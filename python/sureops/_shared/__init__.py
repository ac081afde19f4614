"""Argument handling that `sureops.torch` and `sureops.numpy` share. Not public."""
