"""KNN_CUDA."""

import torch
from torch import Tensor

from sureops.compat._arguments import check_tensor
from sureops.compat._knn import search

__all__ = ["KNN", "knn"]
__version__ = "0.2"


def knn(ref: Tensor, query: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """For (d, n) and (d, m), return distances and indices, both (k, m)."""
    return search("knn_cuda.knn", ref, query, k, rank=2)


class KNN(torch.nn.Module):
    """The same for a batch, in float32. With `transpose_mode`, the last two axes are swapped."""

    def __init__(self, k: int, transpose_mode: bool = False) -> None:
        super().__init__()
        self.k, self._t = k, transpose_mode

    def forward(self, ref: Tensor, query: Tensor) -> tuple[Tensor, Tensor]:
        ref, query = check_tensor("KNN", "ref", ref), check_tensor("KNN", "query", query)
        return search("KNN", ref.float(), query.float(), self.k, points_first=self._t)
