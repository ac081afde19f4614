"""Products of elements."""

# ruff: noqa: F811

from torch import Tensor

import sureops.torch as native

from ._elementwise import at_entries, in_row_order, overlaid
from ._script import overload
from .tensor import SparseTensor, alias, from_sorted, method, values_of


@method
def mul_nnz(src: SparseTensor, other: Tensor, layout: str | None = None) -> SparseTensor:
    """Multiply each entry by a number."""
    value, other = src.storage.value(), in_row_order(src, other, layout)
    return src.set_value(other if value is None else value * other.to(value.dtype), "coo")


@method
def mul_nnz_(src: SparseTensor, other: Tensor, layout: str | None = None) -> SparseTensor:
    value, other = src.storage.value(), in_row_order(src, other, layout)
    return src.set_value_(other if value is None else value.mul_(other.to(value.dtype)), "coo")


def _intersect(src: SparseTensor, other: SparseTensor) -> SparseTensor:
    if not (src.is_coalesced() and other.is_coalesced()):
        raise ValueError("mul: a SparseTensor is not coalesced")
    both = overlaid(src, other)
    row, col, value = both.storage.row(), both.storage.col(), values_of(both)
    repeats = (row[1:] == row[:-1]) & (col[1:] == col[:-1])
    row, col, first = native.coo_select(row[:-1], col[:-1], repeats)
    return from_sorted(row, col, value[first] * value[first + 1], both.sparse_sizes())


@overload
def mul(src: SparseTensor, other: Tensor) -> SparseTensor:
    pass


@overload
def mul(src: SparseTensor, other: SparseTensor) -> SparseTensor:
    pass


def mul(src: SparseTensor, other: Tensor | SparseTensor) -> SparseTensor:
    """Multiply by a column (M, 1, ...), a row (1, N, ...) or another coalesced sparse matrix."""
    if isinstance(other, Tensor):
        return mul_nnz(src, at_entries(src, other), "coo")
    if isinstance(other, SparseTensor):
        return _intersect(src, other)
    raise NotImplementedError("mul: other must be a Tensor or a SparseTensor")


@method
def mul_(src: SparseTensor, other: Tensor) -> SparseTensor:
    return mul_nnz_(src, at_entries(src, other), "coo")


alias("mul", mul)
alias("__mul__", mul)
alias("__rmul__", mul)
alias("__imul__", mul_)
