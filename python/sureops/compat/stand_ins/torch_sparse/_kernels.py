"""The operators that can skip results, in a form that scripting and tracing both take.

TorchScript can call only the registered operator, and the tracer cannot record its list of bools.
A result that is not `wanted` is empty in scripted code, and None otherwise.
"""

import torch
from torch import Tensor

from sureops._ops.spmm import operators

Matrix = tuple[Tensor, Tensor, Tensor | None]


def sort_by_row(
    names: str, row: Tensor, col: Tensor, rows: int, columns: int | None, wanted: list[bool]
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return `order`, `rowptr`, `row` and `col`."""
    if torch.jit.is_scripting():  # type: ignore[attr-defined]
        return torch.ops.sureops._coo_sort(names, row, col, rows, columns, False, wanted)
    return operators.coo_sort(names, row, col, rows, columns, False, *wanted)


def sparse_product(a: Matrix, b: Matrix, wanted: list[bool]) -> tuple[Tensor, Tensor, Tensor]:
    """Return `value`, `rowptr` and `col`, for two matrices in CSR form."""
    if torch.jit.is_scripting():  # type: ignore[attr-defined]
        return torch.ops.sureops._spspmm("matmul", a[0], a[1], a[2], b[0], b[1], b[2], wanted)
    return operators.spspmm("matmul", *a, *b, *wanted)
