"""Standard deviation of slots."""

from sureops.torch import scatter_std

__all__ = ["scatter_std"]
