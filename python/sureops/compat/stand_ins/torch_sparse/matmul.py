"""Matrix products of a SparseTensor."""

# ruff: noqa: F811

from torch import Tensor

import sureops.torch as native

from ._kernels import sparse_product
from ._script import overload
from .tensor import SparseTensor, alias, method


def _operands(src: SparseTensor, other: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
    rowptr, col, value = src.csr()
    if src.dim() != 2 or other.dim() < 2 or other.size(-2) != src.sparse_size(1):
        raise ValueError(
            f"matmul: src has shape {src.sizes()}, but other has shape {list(other.shape)}; "
            "expected (M, N) and (..., N, C)"
        )
    return rowptr, col, None if value is None else value.to(other.dtype)


@method
def spmm(src: SparseTensor, other: Tensor, reduce: str = "sum") -> Tensor:
    """Multiply by a dense matrix (..., N, C), and reduce each row's terms."""
    rowptr, col, value = _operands(src, other)
    if other.requires_grad and reduce in ["sum", "add", "mean"]:
        colptr, order = src.storage._transposed()
        return native.spmm(rowptr, col, value, other, reduce, colptr=colptr, order=order)
    return native.spmm(rowptr, col, value, other, reduce)


def spmm_sum(src: SparseTensor, other: Tensor) -> Tensor:
    return spmm(src, other, "sum")


def spmm_add(src: SparseTensor, other: Tensor) -> Tensor:
    return spmm(src, other, "sum")


def spmm_mean(src: SparseTensor, other: Tensor) -> Tensor:
    return spmm(src, other, "mean")


def spmm_min(src: SparseTensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Also return the entries that win."""
    rowptr, col, value = _operands(src, other)
    return native.spmm_winners(rowptr, col, value, other, "min")


def spmm_max(src: SparseTensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Also return the entries that win."""
    rowptr, col, value = _operands(src, other)
    return native.spmm_winners(rowptr, col, value, other, "max")


@method
def spspmm(src: SparseTensor, other: SparseTensor, reduce: str = "sum") -> SparseTensor:
    """Multiply by a sparse matrix. The result has values if either has, and no gradient."""
    if reduce in ["mean", "min", "max"]:
        raise NotImplementedError(f"matmul: two sparse matrices have no '{reduce}', only a sum")
    if reduce not in ["sum", "add"]:
        raise ValueError(f"matmul: reduce is '{reduce}'; expected sum")
    if src.sparse_size(1) != other.sparse_size(0):
        raise ValueError(
            f"matmul: src has shape {src.sizes()}, but other has shape {other.sizes()}; "
            "expected (M, K) and (K, N)"
        )
    has_value = src.has_value() or other.has_value()
    value, rowptr, col = sparse_product(src.csr(), other.csr(), [has_value, True, True])
    sizes = src.sparse_size(0), other.sparse_size(1)
    return SparseTensor(None, rowptr, col, value.detach() if has_value else None, sizes, True, True)


def spspmm_sum(src: SparseTensor, other: SparseTensor) -> SparseTensor:
    return spspmm(src, other, "sum")


def spspmm_add(src: SparseTensor, other: SparseTensor) -> SparseTensor:
    return spspmm(src, other, "sum")


@overload
def matmul(src: SparseTensor, other: Tensor, reduce: str = "sum") -> Tensor:
    pass


@overload
def matmul(src: SparseTensor, other: SparseTensor, reduce: str = "sum") -> SparseTensor:
    pass


def matmul(
    src: SparseTensor, other: Tensor | SparseTensor, reduce: str = "sum"
) -> Tensor | SparseTensor:
    """Multiply by a dense matrix, as `spmm` does, or by a sparse one, as `spspmm` does."""
    if isinstance(other, Tensor):
        return spmm(src, other, reduce)
    if isinstance(other, SparseTensor):
        return spspmm(src, other, reduce)
    raise ValueError("matmul: other must be a Tensor or a SparseTensor")


alias("matmul", matmul)
alias("__matmul__", matmul)
