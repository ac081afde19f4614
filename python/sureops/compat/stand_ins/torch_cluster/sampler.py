"""Neighbour sampling."""

from sureops.torch import neighbor_sampler

__all__ = ["neighbor_sampler"]
