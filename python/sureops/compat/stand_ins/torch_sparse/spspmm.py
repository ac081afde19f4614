"""The product of two lists of entries."""

import torch
from torch import Tensor

from .matmul import spspmm_sum
from .tensor import SparseTensor


def spspmm(
    indexA: Tensor,
    valueA: Tensor | None,
    indexB: Tensor,
    valueB: Tensor | None,
    m: int,
    k: int,
    n: int,
    coalesced: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """Multiply an m x k matrix by a k x n one. `coalesced` is ignored: any order will do."""
    first = SparseTensor(indexA[0], None, indexA[1], valueA, (m, k))
    second = SparseTensor(indexB[0], None, indexB[1], valueB, (k, n))
    row, col, value = spspmm_sum(first, second).coo()
    return torch.stack([row, col]), value
