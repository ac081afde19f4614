"""The kernel that a copy of KNN_CUDA's Python file compiles as it is imported."""

from torch import Tensor

from sureops.compat._knn import search

__all__ = ["knn"]


def knn(ref: Tensor, query: Tensor, k: int) -> list[Tensor]:
    """Indices count from 1."""
    distance, index = search("knn", ref, query, k, rank=2)
    return [distance, index.add_(1)]
