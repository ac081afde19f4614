"""The products and conversions in `torch.ops.torch_sparse`, which PyG and saved models call.

`colptr` and `csr2csc` are the transposed structure. A gradient for `mat` builds it unless both are
given. `row` and `rowcount` are not needed.
"""

from torch import Tensor

from sureops._ops.spmm import operators
from sureops._ops.spmm.functions.products import multiply
from sureops.compat._torch_ops import cuda_version as cuda_version
from sureops.compat._torch_ops import provide


def ind2ptr(ind: Tensor, M: int) -> Tensor:
    return operators.ind2ptr("ind2ptr index=ind size=M", ind, M)


def ptr2ind(ptr: Tensor, E: int) -> Tensor:
    return operators.ptr2ind("ptr2ind length=E", ptr, E)


def non_diag_mask(row: Tensor, col: Tensor, M: int, N: int, k: int) -> Tensor:
    """Say which entries are the given ones, once the empty diagonal k has been filled in."""
    names = "non_diag_mask rows=M columns=N"
    return operators.coo_diagonal(names, row, col, M, N, k, True)[2] < col.numel()


def _both_or_neither(colptr: Tensor | None, csr2csc: Tensor | None) -> tuple[Tensor, ...]:
    return () if colptr is None or csr2csc is None else (colptr, csr2csc)


def spmm_sum(
    row: Tensor | None,
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    colptr: Tensor | None,
    csr2csc: Tensor | None,
    mat: Tensor,
) -> Tensor:
    transposed = _both_or_neither(colptr, csr2csc)
    return multiply("spmm_sum order=csr2csc", rowptr, col, value, mat, "sum", *transposed)


def spmm_mean(
    row: Tensor | None,
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    rowcount: Tensor | None,
    colptr: Tensor | None,
    csr2csc: Tensor | None,
    mat: Tensor,
) -> Tensor:
    transposed = _both_or_neither(colptr, csr2csc)
    return multiply("spmm_mean order=csr2csc", rowptr, col, value, mat, "mean", *transposed)


def spmm_min(
    rowptr: Tensor, col: Tensor, value: Tensor | None, mat: Tensor
) -> tuple[Tensor, Tensor]:
    return operators.spmm_winners("spmm_min", rowptr, col, value, mat, "min")


def spmm_max(
    rowptr: Tensor, col: Tensor, value: Tensor | None, mat: Tensor
) -> tuple[Tensor, Tensor]:
    return operators.spmm_winners("spmm_max", rowptr, col, value, mat, "max")


provide(
    "torch_sparse",
    *(cuda_version, ind2ptr, ptr2ind, non_diag_mask, spmm_sum, spmm_mean, spmm_min, spmm_max),
)
