"""One row or column."""

from .narrow import narrow
from .tensor import SparseTensor, method


@method
def select(src: SparseTensor, dim: int, idx: int) -> SparseTensor:
    """Keep position `idx` of an axis. The axis stays, with length 1."""
    return narrow(src, dim, idx, 1)
