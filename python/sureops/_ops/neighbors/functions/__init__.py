"""Searches for the points near each query. docs/operators/neighbors.md gives their rules."""

from .edges import knn, knn_graph, radius, radius_graph
from .tables import ball_query, knn_padded, nearest, radius_padded, random_ball_query

__all__ = [
    "ball_query",
    "knn",
    "knn_graph",
    "knn_padded",
    "nearest",
    "radius",
    "radius_graph",
    "radius_padded",
    "random_ball_query",
]
