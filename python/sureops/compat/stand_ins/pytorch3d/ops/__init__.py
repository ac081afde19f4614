"""PyTorch3D's operators on batches of clouds."""

from .ball_query import ball_query
from .knn import knn_gather, knn_points
from .sample_farthest_points import sample_farthest_points

__all__ = ["ball_query", "knn_gather", "knn_points", "sample_farthest_points"]
