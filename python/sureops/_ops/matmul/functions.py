"""Many matrix products in one call. docs/operators/matmul.md gives their rules."""

from typing import Any

from ..backend import Array, from_list, is_tensor, public, shape_of
from . import operators

__all__ = ["grouped_matmul", "segment_matmul"]


def _on_host(ptr: Any) -> Any:
    """Fetch it once, so that the backward pass need not wait for a GPU again."""
    return ptr.cpu() if is_tensor(ptr) and not (ptr.is_cpu or ptr.is_meta) else ptr


@public
def segment_matmul(inputs: Array, ptr: Array, other: Array, bias: Array | None = None) -> Array:
    """Multiply each run of rows by its own matrix.

        out[ptr[b]:ptr[b + 1]] = inputs[ptr[b]:ptr[b + 1]] @ other[b] + bias[b]

    Parameters
    ----------
    inputs : Tensor or ndarray
        Floats of shape (N, K).
    ptr : Tensor or ndarray
        The boundaries of B runs, of shape (B + 1,), from 0 up to N. It may be on the CPU whatever
        the device of `inputs`, which spares a GPU a wait.
    other : Tensor or ndarray
        The matrices, of shape (B, K, M).
    bias : Tensor or ndarray, optional
        Of shape (B, M).

    Returns
    -------
    out : Tensor or ndarray
        Of shape (N, M), in the dtype of `inputs`.

    Raises
    ------
    InputError
        If the shapes disagree, float64 is mixed with another dtype, or `ptr` decreases or does not
        run from 0 to N.

    See Also
    --------
    grouped_matmul : For matrices of different shapes.

    Examples
    --------
    >>> from sureops import segment_matmul
    >>> segment_matmul([[1.0], [2.0], [3.0]], [0, 2, 3], [[[10.0]], [[100.0]]]).tolist()
    [[10.0], [20.0], [300.0]]
    """
    ptr = _on_host(from_list("segment_matmul", "ptr", ptr))
    return operators.segment_matmul("segment_matmul", inputs, ptr, other, bias)


@public
def grouped_matmul(
    inputs: list[Array], others: list[Array], biases: list[Array] | None = None
) -> list[Array]:
    """Multiply several pairs of matrices, each with shapes of its own.

        outs[g] = inputs[g] @ others[g] + biases[g]

    Parameters
    ----------
    inputs : list of Tensor or ndarray
        G matrices of floats, with shapes (N_g, K_g).
    others : list of Tensor or ndarray
        G matrices, with shapes (K_g, M_g).
    biases : list of Tensor or ndarray, optional
        G vectors, with shapes (M_g,).

    Returns
    -------
    outs : list of Tensor or ndarray
        With shapes (N_g, M_g), in the dtype of all `inputs`, or float32 if those differ. They lie
        in one allocation, and each may be edited in place.

    Raises
    ------
    InputError
        If the lengths or shapes disagree, or float64 is mixed with another dtype.

    See Also
    --------
    segment_matmul : For the rows of one matrix.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import grouped_matmul
    >>> inputs, others = [torch.ones(2, 3), torch.ones(1, 5)], [torch.ones(3, 1), torch.ones(5, 2)]
    >>> [out.tolist() for out in grouped_matmul(inputs, others)]
    [[[3.0], [3.0]], [[5.0, 5.0]]]
    """
    names, biases = "grouped_matmul", [] if biases is None else biases
    are_lists = all(isinstance(given, (list, tuple)) for given in (inputs, others, biases))
    if are_lists and not (inputs or others or biases):
        return []
    if are_lists and inputs and is_tensor(inputs[0]):
        lists: Any = inputs, others, biases
        products: Any = operators.grouped_products(names, *lists)
        return list(products)
    flat: Any = operators.grouped_matmul(names, inputs, others, biases)
    outs, start = [], 0
    for left, right in zip(inputs, others, strict=True):
        rows, columns = shape_of(left)[0], shape_of(right)[1]
        outs.append(flat[start : start + rows * columns].reshape(rows, columns))
        start += rows * columns
    return outs
