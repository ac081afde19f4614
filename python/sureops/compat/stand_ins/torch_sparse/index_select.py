"""Rows, columns and entries by their numbers."""

import torch
from torch import Tensor

import sureops.torch as native

from .storage import SparseStorage, get_layout, take
from .tensor import SparseTensor, axis_of, from_sorted, method, values_of


def _select_rows(src: SparseTensor, idx: Tensor) -> SparseStorage:
    rowptr, col, value = src.csr()
    rowptr, col, source = torch.ops.sureops._csr_select_rows(
        "index_select index=idx", rowptr, col, idx
    )
    sizes = idx.numel(), src.sparse_size(1)
    return SparseStorage(
        None, rowptr, col, take(value, source), sizes, is_sorted=True, trust_data=True
    )


def _select_columns(src: SparseTensor, idx: Tensor) -> SparseStorage:
    """Select rows of the transpose, and then sort their entries back."""
    colptr, csr2csc = src.storage._transposed()
    colptr, source, _ = torch.ops.sureops._csr_select_rows(
        "index_select index=idx rowptr=colptr", colptr, csr2csc, idx
    )
    row, col = src.storage.row().index_select(0, source), native.ptr2ind(colptr, source.numel())
    rowptr, col, order = native.coo_to_csr(row, col, src.sparse_size(0))
    return SparseStorage(
        rowptr=rowptr,
        col=col,
        value=take(take(src.storage.value(), source), order),
        sparse_sizes=(src.sparse_size(0), idx.numel()),
        colptr=colptr,
        csc2csr=order,
        is_sorted=True,
        trust_data=True,
    )


@method
def index_select(src: SparseTensor, dim: int, idx: Tensor) -> SparseTensor:
    """Gather the rows, columns or parts of the values `idx`, which may repeat."""
    dim, idx = axis_of(src, dim), idx.to(src.device())
    if dim > 1:
        return src.set_value(values_of(src).index_select(dim - 1, idx), "coo")
    return src.from_storage(_select_rows(src, idx) if dim == 0 else _select_columns(src, idx))


@method
def index_select_nnz(src: SparseTensor, idx: Tensor, layout: str | None = None) -> SparseTensor:
    """Keep the entries `idx`, which count in the order `layout`, and should be ascending."""
    if idx.dim() != 1:
        raise ValueError(f"index_select_nnz: idx has shape {list(idx.shape)}; expected 1-D")
    if get_layout(layout) == "csc":
        idx = src.storage.csr2csc()[idx].sort()[0]
    row, col, value = src.coo()
    return from_sorted(
        row[idx], col[idx], None if value is None else value[idx], src.sparse_sizes()
    )
