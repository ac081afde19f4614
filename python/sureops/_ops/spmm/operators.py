"""include/sureops/spmm.h as PyTorch operators.

The sum or mean, its transpose and the sampled product are bilinear, and each one's derivatives are
the other two. So they can be differentiated any number of times.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Size, Tensor

from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import dynamic_size, new_indices, size
from sureops._torch.operator import define

Gradients = dict[str, Tensor | None]
_TRANSPOSED: dict[str, Any] = {"colptr": Tensor | None, "order": Tensor | None}


def _has_heads(value: Tensor | None) -> bool:
    return value is not None and value.dim() == 2


def _row_axis(heads: bool) -> int:
    return -3 if heads else -2


@dataclass(frozen=True)
class _Matrix:
    """The three bilinear maps of one structure."""

    names: str
    rowptr: Tensor
    col: Tensor
    mean: bool
    colptr: Tensor | None
    order: Tensor | None

    def times(self, value: Tensor | None, mat: Tensor) -> Any:
        reduce = "mean" if self.mean else "sum"
        return spmm(self.names, self.rowptr, self.col, value, mat, reduce, self.colptr, self.order)

    def transposed_times(self, value: Tensor | None, mat: Tensor, columns: int) -> Any:
        return spmm_transposed(
            *(self.names, self.rowptr, self.col, value, mat, columns),
            *(self.mean, self.colptr, self.order),
        )

    def sample(self, a: Tensor, b: Tensor, heads: bool) -> Any:
        return sddmm(
            self.names, self.rowptr, self.col, a, b, heads, self.mean, self.colptr, self.order
        )


def _matrix(
    names: str, rowptr: Tensor, col: Tensor, mean: bool, colptr: Tensor | None, order: Tensor | None
) -> _Matrix:
    return _Matrix(names, rowptr, col, mean, colptr, order)


def _matrix_of_reduction(
    names: str,
    rowptr: Tensor,
    col: Tensor,
    reduce: str,
    colptr: Tensor | None,
    order: Tensor | None,
) -> _Matrix:
    return _Matrix(names, rowptr, col, reduce == "mean", colptr, order)


def _product_rule(
    product: Callable[[Any, Any], Tensor], x: Any, y: Any, tangent_x: Any, tangent_y: Any
) -> Tensor:
    if tangent_x is None:
        return product(x, tangent_y)
    first = product(tangent_x, y)
    return first if tangent_y is None else first + product(x, tangent_y)


def _unused_without_value(value: Tensor | None) -> Sequence[str]:
    return ("mat",) if value is None else ()


def _with_rows(mat: Tensor, value: Tensor | None, rows: int) -> Tensor:
    shape, axis = list(mat.shape), _row_axis(_has_heads(value))
    if len(shape) >= -axis:
        shape[axis] = rows
    return mat.new_empty(shape)


def _fake_product(rowptr: Tensor, value: Tensor | None, mat: Tensor) -> Tensor:
    return _with_rows(mat, value, torch.sym_max(size(rowptr, 0) - 1, 0))


def _winners_backward(
    names: str,
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    mat: Tensor | None,
    mat_shape: Size,
    arg: Tensor,
    grad_out: Tensor,
    needs: dict[str, bool],
) -> Gradients:
    columns = mat_shape[_row_axis(_has_heads(value))]
    gradients = spmm_winners_backward(
        *(names, rowptr, col, value, mat, columns, arg, grad_out),
        grad_value=needs["value"],
        grad_mat=needs["mat"],
    )
    return dict(zip(("value", "mat"), gradients, strict=True))


def _spmm_backward(
    matrix: _Matrix,
    reduce: str,
    value: Tensor | None,
    mat: Tensor,
    mat_shape: Size,
    grad_out: Tensor,
    needs: dict[str, bool],
) -> Gradients:
    if reduce in ("min", "max"):  # The call was traced where no input required a gradient.
        given = matrix.names, matrix.rowptr, matrix.col, value, mat
        arg = spmm_winners(*given, reduce)[1]
        return _winners_backward(*given, mat_shape, arg, grad_out, needs)
    heads = _has_heads(value)
    columns = mat_shape[_row_axis(heads)]
    return {
        "value": matrix.sample(grad_out, mat, heads) if needs["value"] else None,
        "mat": matrix.transposed_times(value, grad_out, columns) if needs["mat"] else None,
    }


def _spmm_jvp(
    matrix: _Matrix,
    reduce: str,
    value: Tensor | None,
    mat: Tensor | None,
    tangent_value: Tensor | None,
    tangent_mat: Tensor | None,
) -> Tensor:
    if reduce in ("min", "max"):
        operator = matrix.names.split()[0]
        raise NotImplementedError(f"{operator} has no forward-mode derivative for {reduce!r}")
    return _product_rule(matrix.times, value, mat, tangent_value, tangent_mat)


def _spmm_unused(value: Tensor | None, reduce: str) -> Sequence[str]:
    return () if reduce in ("min", "max") else _unused_without_value(value)


spmm = define(
    "spmm",
    _fake_product,
    Derivatives(_spmm_backward, _spmm_jvp, _spmm_unused, {"matrix": _matrix_of_reduction}),
    for_derivatives=_TRANSPOSED,
)


def _fake_winners(
    rowptr: Tensor, value: Tensor | None, mat: Tensor, compact: bool
) -> tuple[Tensor, Tensor]:
    out = _fake_product(rowptr, value, mat)
    return out, torch.empty_like(out, dtype=torch.int32 if compact else torch.int64)


def _fake_winners_backward(
    col: Tensor, value: Tensor | None, columns: int, grad: Tensor
) -> tuple[Tensor, Tensor]:
    return grad.new_empty((col if value is None else value).shape), _with_rows(grad, value, columns)


spmm_winners = define(
    "spmm_winners", _fake_winners, Derivatives(_winners_backward, unused=_unused_without_value)
)
spmm_winners_backward = define(
    "spmm_winners_backward", _fake_winners_backward, NO_SECOND_DERIVATIVE, optional_results=True
)


def _transposed_backward(
    matrix: _Matrix, value: Tensor | None, mat: Tensor, grad_out: Tensor, needs: dict[str, bool]
) -> Gradients:
    return {
        "value": matrix.sample(mat, grad_out, _has_heads(value)) if needs["value"] else None,
        "mat": matrix.times(value, grad_out) if needs["mat"] else None,
    }


def _transposed_jvp(
    matrix: _Matrix,
    value: Tensor | None,
    mat: Tensor | None,
    columns: int,
    tangent_value: Tensor | None,
    tangent_mat: Tensor | None,
) -> Tensor:
    return _product_rule(
        lambda x, y: matrix.transposed_times(x, y, columns), value, mat, tangent_value, tangent_mat
    )


spmm_transposed = define(
    "spmm_transposed",
    lambda value, mat, columns: _with_rows(mat, value, columns),
    Derivatives(_transposed_backward, _transposed_jvp, _unused_without_value, {"matrix": _matrix}),
)


def _fake_sample(col: Tensor, a: Tensor, heads: bool) -> Tensor:
    return a.new_empty(size(col, 0), *a.shape[-2:-1] if heads else ())


def _sddmm_backward(
    matrix: _Matrix, a: Tensor, b: Tensor, heads: bool, grad_out: Tensor, needs: dict[str, bool]
) -> Gradients:
    columns = b.shape[_row_axis(heads)]
    return {
        "a": matrix.times(grad_out, b) if needs["a"] else None,
        "b": matrix.transposed_times(grad_out, a, columns) if needs["b"] else None,
    }


def _sddmm_jvp(
    matrix: _Matrix,
    a: Tensor,
    b: Tensor,
    heads: bool,
    tangent_a: Tensor | None,
    tangent_b: Tensor | None,
) -> Tensor:
    return _product_rule(lambda x, y: matrix.sample(x, y, heads), a, b, tangent_a, tangent_b)


sddmm = define(
    "sddmm",
    _fake_sample,
    Derivatives(_sddmm_backward, _sddmm_jvp, shared={"matrix": _matrix}),
    for_derivatives=_TRANSPOSED,
)


def _fake_sparse_product(
    rowptr_a: Tensor, value_a: Tensor | None, value_b: Tensor | None
) -> tuple[Tensor, ...]:
    entries, typed = dynamic_size(), value_b if value_a is None else value_a
    value = rowptr_a.new_empty(entries, dtype=torch.float32 if typed is None else typed.dtype)
    return value, *new_indices(rowptr_a, size(rowptr_a, 0), entries)


def _spspmm_backward(
    names: str,
    rowptr_a: Tensor,
    col_a: Tensor,
    value_a: Tensor | None,
    rowptr_b: Tensor,
    col_b: Tensor,
    value_b: Tensor | None,
    rowptr: Tensor,
    col: Tensor,
    grad_value: Tensor,
    needs: dict[str, bool],
) -> Gradients:
    gradients = spspmm_backward(
        *(names, rowptr_a, col_a, value_a, rowptr_b, col_b, value_b, rowptr, col, grad_value),
        grad_value_a=needs["value_a"],
        grad_value_b=needs["value_b"],
    )
    return dict(zip(("value_a", "value_b"), gradients, strict=True))


spspmm = define(
    "spspmm", _fake_sparse_product, Derivatives(_spspmm_backward), optional_results=True
)
spspmm_backward = define(
    "spspmm_backward",
    lambda col_a, col_b, grad: (grad.new_empty(col_a.shape), grad.new_empty(col_b.shape)),
    NO_SECOND_DERIVATIVE,
    optional_results=True,
)


def _fake_sort(col: Tensor, rows: int | None, wanted: list[bool]) -> tuple[Tensor, ...]:
    if rows is None:
        rows = dynamic_size() if wanted[1] else 0
    entries = size(col, 0)
    return new_indices(col, entries, rows + 1, entries, entries)


def _fake_coalesce(col: Tensor) -> tuple[Tensor, ...]:
    distinct = dynamic_size()
    return new_indices(col, distinct, distinct, size(col, 0))


def _fake_selection(col: Tensor) -> tuple[Tensor, ...]:
    return new_indices(col, *[dynamic_size()] * 3)


def _fake_rows(col: Tensor, index: Tensor) -> tuple[Tensor, ...]:
    return new_indices(col, size(index, 0) + 1, *[dynamic_size()] * 2)


ind2ptr = define("ind2ptr", lambda index, size: new_indices(index, size + 1)[0])
ptr2ind = define("ptr2ind", lambda ptr, length: new_indices(ptr, length)[0])
# A size that is not given is read back from a GPU.
coo_summary = define("coo_summary", lambda col: new_indices(col, 4)[0], capturable=False)
coo_sort = define("coo_sort", _fake_sort, optional_results=True, capturable=False)
coo_coalesce = define("coo_coalesce", _fake_coalesce)
coo_select = define("coo_select", _fake_selection)
coo_diagonal = define("coo_diagonal", _fake_selection)
csr_select_rows = define("csr_select_rows", _fake_rows)
