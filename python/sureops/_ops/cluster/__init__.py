"""Voxel grids, graph coarsening and random walks."""
