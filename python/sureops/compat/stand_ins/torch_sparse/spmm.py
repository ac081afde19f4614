"""A list of entries times a dense matrix."""

import torch
from torch import Tensor

import sureops.torch as native

from ._kernels import sort_by_row


def spmm(index: Tensor, value: Tensor, m: int, n: int, matrix: Tensor) -> Tensor:
    """Multiply the m x n matrix with entries `index` (2, E) and `value` by `matrix` (..., n, C)."""
    matrix = matrix.unsqueeze(-1) if matrix.dim() == 1 else matrix
    if matrix.size(-2) != n or value.dim() != 1 or value.size(0) != index.size(-1):
        raise ValueError(
            f"spmm: value has shape {list(value.shape)} and matrix has shape "
            f"{list(matrix.shape)}; expected ({index.size(-1)},) and (..., {n}, C)"
        )
    # A scatter can be exported to ONNX, as torch_sparse's could.
    if torch.jit.is_tracing():  # type: ignore[attr-defined]
        terms = matrix.index_select(-2, index[1]) * value.unsqueeze(-1)
        return native.scatter_sum(terms, index[0], -2, None, m)
    names = "spmm row=index[0] col=index[1] rows=m columns=n"
    order, rowptr, _, col = sort_by_row(names, index[0], index[1], m, n, [True, True, False, True])
    matrix = matrix.to(torch.promote_types(value.dtype, matrix.dtype))
    return native.spmm(rowptr, col, value.index_select(0, order), matrix)
