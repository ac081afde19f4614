"""Diagonals. Diagonal k is where col - row = k."""

import torch
from torch import Tensor

import sureops.torch as native

from .storage import take
from .tensor import SparseTensor, from_sorted, method


def _edited(src: SparseTensor, k: int, fill: bool, value: Tensor | None) -> SparseTensor:
    """`value` has those of the entries, and then those of a new diagonal."""
    old = src.storage
    rows, columns = old.sparse_sizes()
    row, col, source = native.coo_diagonal(old.row(), old.col(), rows, columns, k, fill=fill)
    out = from_sorted(row, col, take(value, source), (rows, columns))
    if old.has_rowcount():
        out.storage.rowcount()
    if old.has_colcount():
        out.storage.colcount()
    return out


@method
def remove_diag(src: SparseTensor, k: int = 0) -> SparseTensor:
    """Drop the entries on a diagonal."""
    return _edited(src, k, False, src.storage.value())


@method
def set_diag(src: SparseTensor, values: Tensor | None = None, k: int = 0) -> SparseTensor:
    """Put one entry at each place of a diagonal, with `values` or ones if `src` has values."""
    value = src.storage.value()
    if value is None:
        return _edited(src, k, True, None)
    rows, columns = src.sparse_sizes()
    shape = list(value.shape)
    shape[0] = max(min(rows + min(k, 0), columns - max(k, 0)), 0)
    diagonal = value.new_ones(shape) if values is None else values.to(value).expand(shape)
    return _edited(src, k, True, torch.cat([value, diagonal]))


@method
def fill_diag(src: SparseTensor, fill_value: float, k: int = 0) -> SparseTensor:
    """Like `set_diag`, with one value for all."""
    value = src.storage.value()
    return set_diag(src, None if value is None else value.new_full([1], fill_value), k)


@method
def get_diag(src: SparseTensor) -> Tensor:
    """Return the main diagonal as a dense tensor."""
    row, col, value = src.coo()
    places, _, source = native.coo_select(row, col, row == col)
    found = torch.ones(source.numel(), device=row.device) if value is None else value[source]
    shape = list(found.shape)
    shape[0] = min(src.sparse_size(0), src.sparse_size(1))
    diagonal = found.new_zeros(shape)
    diagonal[places] = found
    return diagonal
