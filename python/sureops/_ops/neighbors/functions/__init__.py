"""Searches for the points near each query. docs/operators/neighbors.md gives their rules."""

from .dense import cylinder_query, knn_points, nearest_points, radius_points, shell_points
from .edges import knn, knn_graph, radius, radius_graph
from .tables import (
    ball_query,
    knn_padded,
    nearest,
    radius_padded,
    random_ball_query,
    search_by_offset,
)

__all__ = [
    "ball_query",
    "cylinder_query",
    "knn",
    "knn_graph",
    "knn_padded",
    "knn_points",
    "nearest",
    "nearest_points",
    "radius",
    "radius_graph",
    "radius_padded",
    "radius_points",
    "random_ball_query",
    "search_by_offset",
    "shell_points",
]
