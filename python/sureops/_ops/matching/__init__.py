"""Distances between point clouds: Chamfer and Earth Mover's."""
