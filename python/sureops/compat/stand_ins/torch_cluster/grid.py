"""Voxel grids."""

from sureops.torch import grid_cluster

__all__ = ["grid_cluster"]
