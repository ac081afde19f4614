"""Sums. A dense operand is added only where the matrix has entries."""

# ruff: noqa: F811

from torch import Tensor

from ._elementwise import at_entries, in_row_order, overlaid
from ._script import overload
from .tensor import SparseTensor, alias, method


@method
def add_nnz(src: SparseTensor, other: Tensor, layout: str | None = None) -> SparseTensor:
    """Add a number to each entry."""
    value, other = src.storage.value(), in_row_order(src, other, layout)
    return src.set_value(other + 1 if value is None else value + other.to(value.dtype), "coo")


@method
def add_nnz_(src: SparseTensor, other: Tensor, layout: str | None = None) -> SparseTensor:
    value, other = src.storage.value(), in_row_order(src, other, layout)
    return src.set_value_(other + 1 if value is None else value.add_(other.to(value.dtype)), "coo")


@overload
def add(src: SparseTensor, other: Tensor) -> SparseTensor:
    pass


@overload
def add(src: SparseTensor, other: SparseTensor) -> SparseTensor:
    pass


def add(src: SparseTensor, other: Tensor | SparseTensor) -> SparseTensor:
    """Add a column (M, 1, ...), a row (1, N, ...) or another sparse matrix."""
    if isinstance(other, Tensor):
        return add_nnz(src, at_entries(src, other), "coo")
    if isinstance(other, SparseTensor):
        return overlaid(src, other).coalesce("sum")
    raise NotImplementedError("add: other must be a Tensor or a SparseTensor")


@method
def add_(src: SparseTensor, other: Tensor) -> SparseTensor:
    return add_nnz_(src, at_entries(src, other), "coo")


alias("add", add)
alias("__add__", add)
alias("__radd__", add)
alias("__iadd__", add_)
