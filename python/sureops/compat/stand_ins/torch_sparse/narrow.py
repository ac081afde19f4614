"""Ranges of rows and columns."""

from torch import Tensor

import sureops.torch as native

from .storage import SparseStorage, take
from .tensor import SparseTensor, axis_of, method, values_of


def _part(x: Tensor | None, start: int, length: int) -> Tensor | None:
    return None if x is None else x.narrow(0, start, length)


def _shifted_part(x: Tensor | None, start: int, length: int, origin: int) -> Tensor | None:
    return None if x is None else x.narrow(0, start, length) - origin


def _entries_of_rows(src: SparseTensor, start: int, length: int) -> tuple[int, int]:
    """Return the first of these rows' entries, and their number."""
    if start < 0 or length < 0 or start + length > src.sparse_size(0):
        raise IndexError(
            f"narrow: the rows are [{start}, {start + length}), "
            f"but the SparseTensor has {src.sparse_size(0)}"
        )
    rowptr = src.storage.rowptr()
    first = int(rowptr[start])
    return first, int(rowptr[start + length]) - first


def _narrow_rows(src: SparseTensor, start: int, length: int) -> SparseStorage:
    old = src.storage
    first, count = _entries_of_rows(src, start, length)
    return SparseStorage(
        row=_shifted_part(old._row, first, count, start),
        rowptr=_shifted_part(old._rowptr, start, length + 1, first),
        col=_part(old._col, first, count),
        value=_part(old._value, first, count),
        sparse_sizes=(length, src.sparse_size(1)),
        rowcount=_part(old._rowcount, start, length),
        is_sorted=True,
        trust_data=True,
    )


def _narrow_columns(src: SparseTensor, start: int, length: int) -> SparseStorage:
    """As in torch_sparse, the range may run past the last column."""
    if start < 0 or length < 0:
        raise IndexError(
            f"narrow: the columns are [{start}, {start + length}), "
            f"but the SparseTensor has {src.sparse_size(1)}"
        )
    row, col, value = src.coo()
    row, col, source = native.coo_select(row, col, (col >= start) & (col < start + length))
    colptr = _part(src.storage._colptr, start, length + 1)
    return SparseStorage(
        row=row,
        col=col - start,
        value=take(value, source),
        sparse_sizes=(src.sparse_size(0), length),
        colptr=None if colptr is None else colptr - colptr[0],
        colcount=_part(src.storage._colcount, start, length),
        is_sorted=True,
        trust_data=True,
    )


@method
def narrow(src: SparseTensor, dim: int, start: int, length: int) -> SparseTensor:
    """Keep `length` rows, columns or parts of the values, from `start`."""
    dim = axis_of(src, dim)
    start = int(start + src.size(dim) if start < 0 else start)
    if dim == 0:
        return src.from_storage(_narrow_rows(src, start, int(length)))
    if dim == 1:
        return src.from_storage(_narrow_columns(src, start, int(length)))
    return src.set_value(values_of(src).narrow(dim - 1, start, length), "coo")


@method
def __narrow_diag__(
    src: SparseTensor, start: tuple[int, int], length: tuple[int, int]
) -> SparseTensor:
    """Take one block out of a block-diagonal matrix, as `cat` makes along (0, 1)."""
    old = src.storage
    top, left, rows, columns = int(start[0]), int(start[1]), int(length[0]), int(length[1])
    first, count = _entries_of_rows(src, top, rows)
    storage = SparseStorage(
        row=_shifted_part(old._row, first, count, top),
        rowptr=_shifted_part(old._rowptr, top, rows + 1, first),
        col=_shifted_part(old._col, first, count, left),
        value=_part(old._value, first, count),
        sparse_sizes=(rows, columns),
        rowcount=_part(old._rowcount, top, rows),
        colptr=_shifted_part(old._colptr, left, columns + 1, first),
        colcount=_part(old._colcount, left, columns),
        csr2csc=_shifted_part(old._csr2csc, first, count, first),
        csc2csr=_shifted_part(old._csc2csr, first, count, first),
        is_sorted=True,
    )
    return src.from_storage(storage)
