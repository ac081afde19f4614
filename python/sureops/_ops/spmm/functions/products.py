"""Products of a sparse matrix in CSR form."""

from typing import Any

from sureops._errors import refusal

from ...backend import Array, for_derivatives, is_eager, is_tensor, public, shape_of
from .. import operators

_REDUCTIONS = ("sum", "add", "mean", "min", "max")


def multiply(
    names: str,
    rowptr: Any,
    col: Any,
    value: Any,
    mat: Any,
    reduce: str,
    colptr: Any = None,
    order: Any = None,
) -> Any:
    """Compute `spmm`, with the caller's names in messages."""
    if reduce not in _REDUCTIONS:
        raise refusal(names, f"reduce is {reduce!r}; expected one of {', '.join(_REDUCTIONS)}")
    if reduce in ("min", "max") and any(is_tensor(x) and x.requires_grad for x in (value, mat)):
        # Only the backward pass sees the winners, and 32 bits halve their cost.
        compact = is_eager((col,)) and sum(shape_of(col)) < 2**31
        return operators.spmm_winners(names, rowptr, col, value, mat, reduce, compact)[0]
    transposed = for_derivatives(colptr=colptr, order=order)
    reduce = "sum" if reduce == "add" else reduce
    return operators.spmm(names, rowptr, col, value, mat, reduce, **transposed)


@public
def spmm(
    rowptr: Array,
    col: Array,
    value: Array | None,
    mat: Array,
    reduce: str = "sum",
    *,
    colptr: Array | None = None,
    order: Array | None = None,
) -> Array:
    """Multiply a sparse matrix by a dense one, or take another reduction than the sum.

        out[i] = reduce(value[e] * mat[col[e]] for e in range(rowptr[i], rowptr[i + 1]))

    For a graph, this aggregates each node's neighbours, without a tensor of edges by channels. An
    empty row gives 0. Gradients go to `value` and `mat`; a sum or mean has second derivatives.

    Parameters
    ----------
    rowptr : Tensor or ndarray
        M + 1 offsets, which rise from 0 to the number E of entries.
    col : Tensor or ndarray
        Of shape (E,): each entry's column, in [0, N).
    value : Tensor, ndarray or None
        Of shape (E,), or (E, H) for H heads. None means ones.
    mat : Tensor or ndarray
        Of shape (..., N, C), or (..., N, H, C) if `value` has heads.
    reduce : str, default "sum"
        "sum" (or "add"), "mean", "min" or "max". A mean divides by the row's number of entries. NaN
        never wins a minimum or maximum, and the first of a tie gets the gradient.
    colptr, order : Tensor or ndarray, optional
        The transposed structure, from `csr_transpose`. The gradient of a sum or mean for `mat`
        needs it, and builds it each time if it is not given.

    Returns
    -------
    out : Tensor or ndarray
        Like `mat`, with M rows in place of N.

    Raises
    ------
    InputError
        If `rowptr` decreases or does not run from 0 to E, a column is out of range, or the shapes
        do not fit.

    See Also
    --------
    coo_to_csr : Makes `rowptr` and `col` from an edge list.
    spmm_winners : Also says which entry wins a minimum or maximum.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import spmm
    >>> rowptr, col = torch.tensor([0, 2, 2, 3]), torch.tensor([0, 1, 1])
    >>> mat = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    >>> spmm(rowptr, col, torch.tensor([1.0, 10.0, 2.0]), mat).tolist()
    [[31.0, 42.0], [0.0, 0.0], [6.0, 8.0]]
    >>> spmm(rowptr, col, None, mat, "mean").tolist()
    [[2.0, 3.0], [0.0, 0.0], [3.0, 4.0]]
    """
    out: Array = multiply("spmm", rowptr, col, value, mat, reduce, colptr, order)
    return out


@public
def spmm_winners(
    rowptr: Array, col: Array, value: Array | None, mat: Array, reduce: str = "max"
) -> tuple[Array, Array]:
    """Take the minimum or maximum of `spmm`, and say which entry gives each element.

    NaN, -inf and the lowest finite float never win a maximum; a row that has only those gives that
    lowest float. The minimum mirrors this.

    Parameters
    ----------
    rowptr, col, value, mat : Tensor or ndarray
        As for `spmm`.
    reduce : str, default "max"
        "min" or "max".

    Returns
    -------
    out : Tensor or ndarray
        The result of `spmm`.
    arg : Tensor or ndarray
        int64 in the shape of `out`: the winning entry, the first of a tie, or E if there is none.

    Raises
    ------
    InputError
        As `spmm` does.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import spmm_winners
    >>> mat = torch.tensor([[1.0, 5.0], [3.0, 4.0]])
    >>> out, arg = spmm_winners(torch.tensor([0, 2, 2]), torch.tensor([0, 1]), None, mat)
    >>> out.tolist(), arg.tolist()
    ([[3.0, 5.0], [0.0, 0.0]], [[1, 0], [2, 2]])
    """
    results: tuple[Array, Array] = operators.spmm_winners(
        "spmm_winners", rowptr, col, value, mat, reduce, False
    )
    return results


@public
def sddmm(
    rowptr: Array,
    col: Array,
    a: Array,
    b: Array,
    *,
    colptr: Array | None = None,
    order: Array | None = None,
) -> Array:
    """Compute a dense product only at the entries of a sparse matrix (SDDMM).

        out[e] = dot(a[i], b[col[e]])    for each entry e of each row i

    For a graph, this scores each edge by its two ends. It has second derivatives.

    Parameters
    ----------
    rowptr, col : Tensor or ndarray
        As for `spmm`.
    a : Tensor or ndarray
        Of shape (M, C), or (M, H, C) for H heads.
    b : Tensor or ndarray
        Of shape (N, C) or (N, H, C), with the dtype of `a`.
    colptr, order : Tensor or ndarray, optional
        As for `spmm`. They serve the gradient for `b`.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (E,) or (E, H).

    Raises
    ------
    InputError
        If `rowptr` decreases or does not run from 0 to E, a column is out of range, or the shapes
        do not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import sddmm
    >>> x = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    >>> sddmm(torch.tensor([0, 2, 3]), torch.tensor([0, 1, 1]), x, x).tolist()
    [5.0, 11.0, 25.0]
    """
    shape = shape_of(a)
    if len(shape) > 3:
        expected = "(rows, channels) or (rows, heads, channels)"
        raise refusal("sddmm", f"a has shape {tuple(shape)}; expected {expected}")
    transposed = for_derivatives(colptr=colptr, order=order)
    out: Array = operators.sddmm("sddmm", rowptr, col, a, b, len(shape) == 3, False, **transposed)
    return out


@public
def spspmm(
    rowptr_a: Array,
    col_a: Array,
    value_a: Array | None,
    rowptr_b: Array,
    col_b: Array,
    value_b: Array | None,
) -> tuple[Array, Array, Array]:
    """Multiply two sparse matrices in CSR form (SpGEMM).

    The product has an entry wherever a term exists, even if its value is 0. Gradients go to both
    factors' values.

    Parameters
    ----------
    rowptr_a, col_a : Tensor or ndarray
        The first factor, as for `spmm`. Its columns are the rows of the second.
    value_a : Tensor, ndarray or None
        Its values: floats of shape (E,). None means ones.
    rowptr_b, col_b : Tensor or ndarray
        The second factor.
    value_b : Tensor, ndarray or None
        Its values, with the dtype of `value_a`.

    Returns
    -------
    rowptr, col : Tensor or ndarray
        The product. Each row's columns are distinct and ascend.
    value : Tensor or ndarray
        Its values. If both factors have none, these are float32 and count the terms.

    Raises
    ------
    InputError
        If offsets decrease or do not run from 0 to the number of entries, or a column is out of
        range.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import spspmm
    >>> path = torch.tensor([0, 1, 3, 4]), torch.tensor([1, 0, 2, 1]), None
    >>> [part.tolist() for part in spspmm(*path, *path)]
    [[0, 2, 3, 5], [0, 2, 1, 0, 2], [1.0, 1.0, 2.0, 1.0, 1.0]]
    """
    value, rowptr, col = operators.spspmm(
        "spspmm", rowptr_a, col_a, value_a, rowptr_b, col_b, value_b
    )
    return rowptr, col, value
