"""Greedy matching."""

from sureops.torch import graclus_cluster

__all__ = ["graclus_cluster"]
