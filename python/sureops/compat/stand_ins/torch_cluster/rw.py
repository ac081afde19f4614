"""Random walks."""

from sureops.torch import random_walk

__all__ = ["random_walk"]
