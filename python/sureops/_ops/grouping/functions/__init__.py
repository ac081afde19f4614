"""Grouping, interpolation and attention. docs/operators/grouping.md gives their rules."""

from .dense import gather_points, interpolate_points
from .rows import (
    aggregation,
    attention_fusion,
    attention_relation,
    dilate_neighbors,
    grouping,
    interpolation,
    knn_interpolation,
    offset_to_ptr,
    subtraction,
)

__all__ = [
    "aggregation",
    "attention_fusion",
    "attention_relation",
    "dilate_neighbors",
    "gather_points",
    "grouping",
    "interpolate_points",
    "interpolation",
    "knn_interpolation",
    "offset_to_ptr",
    "subtraction",
]
