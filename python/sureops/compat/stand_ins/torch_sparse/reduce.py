"""Reductions over the stored entries. The places without one do not count as zeros."""

import torch
from torch import Tensor

import sureops.torch as native

from .tensor import SparseTensor, axis_of, method


def _of_ones(src: SparseTensor, dim: int | None, is_sum: bool) -> Tensor:
    if dim is None:
        return torch.full((), src.nnz() if is_sum else 1, dtype=src.dtype(), device=src.device())
    if is_sum:
        return (src.storage.colcount() if dim == 0 else src.storage.rowcount()).to(src.dtype())
    return torch.ones(src.sparse_size(1 - dim), dtype=src.dtype(), device=src.device())


def _of_dense(value: Tensor, dim: int, reduce: str) -> Tensor:
    if reduce == "min":
        return value.min(dim)[0]
    if reduce == "max":
        return value.max(dim)[0]
    return value.mean(dim) if reduce == "mean" else value.sum(dim)


def reduction(src: SparseTensor, dim: int | None = None, reduce: str = "sum") -> Tensor:
    """Reduce one axis, or all."""
    if reduce not in ["sum", "add", "mean", "min", "max"]:
        raise ValueError(f"reduce is '{reduce}'; expected one of sum, add, mean, min, max")
    axis = None if dim is None else axis_of(src, dim)
    value = src.storage.value()
    if value is None:
        return _of_ones(src, axis, reduce in ["sum", "add"])
    if axis is None:
        if reduce in ["min", "max"]:  # Without an axis, ties share the gradient.
            return value.min() if reduce == "min" else value.max()
        return _of_dense(value.flatten(), 0, reduce)
    if axis == 0:
        return native.scatter(value, src.storage.col(), 0, None, src.sparse_size(1), reduce)
    if axis == 1:
        return native.segment_csr(value, src.storage.rowptr(), None, reduce)
    return _of_dense(value, axis - 1, reduce)


@method
def sum(src: SparseTensor, dim: int | None = None) -> Tensor:
    return reduction(src, dim, "sum")


@method
def mean(src: SparseTensor, dim: int | None = None) -> Tensor:
    return reduction(src, dim, "mean")


@method
def min(src: SparseTensor, dim: int | None = None) -> Tensor:
    return reduction(src, dim, "min")


@method
def max(src: SparseTensor, dim: int | None = None) -> Tensor:
    return reduction(src, dim, "max")
