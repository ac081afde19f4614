"""The package's extension."""

from torch import Tensor

from sureops.compat._arguments import check_rank
from sureops.compat._knn import search
from sureops.compat._out_parameters import deliver

__all__ = ["knn"]


def knn(ref: Tensor, query: Tensor, idx: Tensor) -> int:
    """For (B, d, n) and (B, d, m), fill `idx` (B, k, m) with indices that count from 1."""
    function = "knn_pytorch.knn"
    k = check_rank(function, "idx", idx, 3).shape[1]
    deliver(function, idx=(idx, search(function, ref, query, k)[1].add_(1)))
    return 1
