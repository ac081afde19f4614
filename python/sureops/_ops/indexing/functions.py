"""Sorting an index, and arithmetic on picked rows. docs/operators/indexing.md gives their rules."""

from ..backend import Array, public
from . import operators

__all__ = ["index_sort", "sampled_op"]


@public
def index_sort(inputs: Array, max_value: int | None = None) -> tuple[Array, Array]:
    """Sort integers in ascending order, and keep equal ones in theirs.

        values = inputs[order]

    Parameters
    ----------
    inputs : Tensor or ndarray
        Integers of shape (N,).
    max_value : int, optional
        A promise that they lie in [0, max_value]. A GPU then sorts only the bits that it needs.

    Returns
    -------
    values : Tensor or ndarray
        Of shape (N,), in the dtype of `inputs`.
    order : Tensor or ndarray
        Where each value came from, int64 of shape (N,).

    Raises
    ------
    InputError
        If `inputs` is no vector of integers, or breaks the promise of `max_value`.

    Examples
    --------
    >>> from sureops import index_sort
    >>> [part.tolist() for part in index_sort([7, 2, 7, 0])]
    [[0, 2, 7, 7], [3, 1, 0, 2]]
    """
    values, order = operators.index_sort("index_sort", inputs, max_value)
    return values, order


@public
def sampled_op(
    left: Array,
    right: Array,
    left_index: Array | None = None,
    right_index: Array | None = None,
    op: str = "add",
) -> Array:
    """Add, subtract, multiply or divide the rows that two indices pick, without gathering them.

        out[e] = left[left_index[e]] op right[right_index[e]]

    Parameters
    ----------
    left : Tensor or ndarray
        Floats, int32 or int64, of shape (N, C).
    right : Tensor or ndarray
        Of shape (M, C), in the same dtype.
    left_index : Tensor or ndarray, optional
        Rows of `left`, of shape (E,). Without it they are taken in order, so N is E.
    right_index : Tensor or ndarray, optional
        The same for `right`.
    op : str, default "add"
        "add", "sub", "mul" or "div". Only floats can be divided.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (E, C), in the dtype of `left`.

    Raises
    ------
    InputError
        If the shapes or dtypes disagree, an index names no row, or `op` is unknown.

    Examples
    --------
    >>> from sureops import sampled_op
    >>> pos = [[0.0, 0.0], [3.0, 4.0], [5.0, 5.0]]
    >>> sampled_op(pos, pos, [1, 2], [0, 1], "sub").tolist()
    [[3.0, 4.0], [2.0, 1.0]]
    """
    return operators.sampled_op("sampled_op", left, right, left_index, right_index, op)
