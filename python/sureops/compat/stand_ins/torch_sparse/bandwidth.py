"""Ordering a graph's nodes so that its entries lie near the diagonal."""

import torch
from torch import Tensor

from ._python_methods import to_scipy
from .permute import permute
from .tensor import SparseTensor, method


@method
def reverse_cuthill_mckee(
    src: SparseTensor, is_symmetric: bool | None = None
) -> tuple[SparseTensor, Tensor]:
    """Return the matrix, made symmetric and permuted, and the permutation. It needs SciPy."""
    from scipy.sparse import csgraph

    if not (src.is_symmetric() if is_symmetric is None else is_symmetric):
        src = src.to_symmetric()
    order = csgraph.reverse_cuthill_mckee(to_scipy(src.set_value(None), "csr"), symmetric_mode=True)
    perm = torch.tensor(order.copy(), dtype=torch.long, device=src.device())
    return permute(src, perm), perm
