"""Renumbering a graph's nodes."""

from torch import Tensor

from .index_select import index_select
from .tensor import SparseTensor, method


@method
def permute(src: SparseTensor, perm: Tensor) -> SparseTensor:
    """Return the matrix with `out[i, j] = src[perm[i], perm[j]]`."""
    if not src.is_quadratic():
        raise ValueError(f"permute: the SparseTensor has shape {src.sizes()}; it must be square")
    return index_select(index_select(src, 0, perm), 1, perm)
