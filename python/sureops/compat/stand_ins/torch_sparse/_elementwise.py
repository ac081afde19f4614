"""What sums and products of elements share."""

import torch
from torch import Tensor

import sureops.torch as native

from .storage import get_layout
from .tensor import SparseTensor


def at_entries(src: SparseTensor, other: Tensor) -> Tensor:
    """Give each entry its element of a column (M, 1, ...) or of a row (1, N, ...)."""
    rows, columns = src.sparse_sizes()
    leading = list(other.shape[:2])
    if leading == [rows, 1]:
        return native.gather_csr(other.squeeze(1), src.storage.rowptr())
    if leading == [1, columns]:
        return other.squeeze(0).index_select(0, src.storage.col())
    raise ValueError(
        f"other has shape {list(other.shape)}; expected ({rows}, 1, ...) or (1, {columns}, ...)"
    )


def overlaid(first: SparseTensor, second: SparseTensor) -> SparseTensor:
    """Return the entries of both, in a matrix that holds either. It has values if both do."""
    row_a, col_a, value_a = first.coo()
    row_b, col_b, value_b = second.coo()
    value: Tensor | None = None
    if value_a is not None and value_b is not None:
        value = torch.cat([value_a, value_b])
    sizes = max(first.size(0), second.size(0)), max(first.size(1), second.size(1))
    return SparseTensor(torch.cat([row_a, row_b]), None, torch.cat([col_a, col_b]), value, sizes)


def in_row_order(src: SparseTensor, other: Tensor, layout: str | None) -> Tensor:
    """Bring numbers that come in the order `layout` into that of the stored values."""
    if get_layout(layout) == "csc" and other.dim() > 0 and other.size(0) == src.nnz():
        return other.index_select(0, src.storage.csc2csr())
    return other
