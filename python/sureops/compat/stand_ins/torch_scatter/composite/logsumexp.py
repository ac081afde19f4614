"""Logsumexp of slots."""

from sureops.torch import scatter_logsumexp

__all__ = ["scatter_logsumexp"]
