"""The nearest neighbour."""

from sureops.torch import nearest

__all__ = ["nearest"]
