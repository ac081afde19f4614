"""A list of entries times a dense matrix."""

import torch
from torch import Tensor

import sureops.torch as native


def spmm(index: Tensor, value: Tensor, m: int, n: int, matrix: Tensor) -> Tensor:
    """Multiply the m x n matrix with entries `index` (2, E) and `value` by `matrix` (..., n, C)."""
    matrix = matrix.unsqueeze(-1) if matrix.dim() == 1 else matrix
    if matrix.size(-2) != n or value.dim() != 1 or value.size(0) != index.size(-1):
        raise ValueError(
            f"spmm: value has shape {list(value.shape)} and matrix has shape "
            f"{list(matrix.shape)}; expected ({index.size(-1)},) and (..., {n}, C)"
        )
    names = "spmm row=index[0] col=index[1] rows=m columns=n"
    order, rowptr, _, col = torch.ops.sureops._coo_sort(
        names, index[0], index[1], m, n, False, [True, True, False, True]
    )
    matrix = matrix.to(torch.promote_types(value.dtype, matrix.dtype))
    return native.spmm(rowptr, col, value.index_select(0, order), matrix)
