"""Transposition."""

import torch
from torch import Tensor

from ._kernels import sort_by_row
from .coalesce import coalesce
from .storage import SparseStorage, take
from .tensor import SparseTensor, method


@method
def t(src: SparseTensor) -> SparseTensor:
    """Swap rows and columns. What was cached for either passes to the other."""
    old = src.storage
    row, col, value = src.coo()
    rows, columns = old.sparse_sizes()
    order = old._csr2csc
    if order is None:
        names = "t row=col col=row rows=sparse_sizes[1] columns=sparse_sizes[0]"
        order, _, row, col = sort_by_row(names, col, row, columns, rows, [True, False, True, True])
        old._csr2csc = order
    else:
        row, col = col.index_select(0, order), row.index_select(0, order)
    storage = SparseStorage(
        row=row,
        rowptr=old._colptr,
        col=col,
        value=take(value, order),
        sparse_sizes=(columns, rows),
        rowcount=old._colcount,
        colptr=old._rowptr,
        colcount=old._rowcount,
        csr2csc=old._csc2csr,
        csc2csr=order,
        is_sorted=True,
        trust_data=True,
    )
    return src.from_storage(storage)


def transpose(
    index: Tensor, value: Tensor | None, m: int, n: int, coalesced: bool = True
) -> tuple[Tensor, Tensor | None]:
    """Transpose the m x n matrix with entries `index` (2, E), and by default coalesce it."""
    swapped = torch.stack([index[1], index[0]])
    return coalesce(swapped, value, n, m) if coalesced else (swapped, value)
