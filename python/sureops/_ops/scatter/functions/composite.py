"""Softmax, logsumexp and standard deviation within slots."""

from ...backend import Array, public
from .. import operators


@public
def scatter_softmax(src: Array, index: Array, dim: int = -1, dim_size: int | None = None) -> Array:
    """Return the softmax among the elements that have the same index.

    With m the maximum of the slot of element i:

        out[i] = exp(src[i] - m) / sum(exp(src[index == index[i]] - m))

    A NaN makes its whole slot NaN.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, floats, with length E on axis `dim`.
    index : Tensor or ndarray
        The slot of each element, in any order: of shape (E,), or broadcast as in `scatter`.
    dim : int, default -1
        The axis along which elements are grouped.
    dim_size : int, optional
        The number of slots, N. By default, the greatest index + 1.

    Returns
    -------
    out : Tensor or ndarray
        In the shape and dtype of `src`.

    Raises
    ------
    InputError
        If `src` is not of floats, an index is outside [0, N), or a shape does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import scatter_softmax
    >>> scatter_softmax(torch.tensor([1.0, 7, 1]), torch.tensor([0, 1, 0])).tolist()
    [0.5, 1.0, 0.5]
    """
    return operators.softmax_slots(
        "scatter_softmax", src, index, dim, dim_size, logarithm=False, eps=0.0
    )


@public
def scatter_log_softmax(
    src: Array, index: Array, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Array:
    """Return the logarithm of the softmax among the elements that have the same index.

    With m the maximum of the slot of element i:

        out[i] = src[i] - m - log(sum(exp(src[index == index[i]] - m)) + eps)

    A NaN makes its whole slot NaN.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, floats, with length E on axis `dim`.
    index : Tensor or ndarray
        The slot of each element, in any order: of shape (E,), or broadcast as in `scatter`.
    dim : int, default -1
        The axis along which elements are grouped.
    eps : float, default 1e-12
        Added to each sum of exponentials.
    dim_size : int, optional
        The number of slots, N. By default, the greatest index + 1.

    Returns
    -------
    out : Tensor or ndarray
        In the shape and dtype of `src`.

    Raises
    ------
    InputError
        If `src` is not of floats, an index is outside [0, N), or a shape does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import scatter_log_softmax
    >>> scatter_log_softmax(torch.tensor([1.0, 1, 5, 5]), torch.tensor([0, 0, 1, 1]))
    tensor([-0.6931, -0.6931, -0.6931, -0.6931])
    """
    return operators.softmax_slots(
        "scatter_log_softmax", src, index, dim, dim_size, logarithm=True, eps=eps
    )


@public
def scatter_logsumexp(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Array:
    """Return the logarithm of the sum of exponentials of the elements that have the same index.

    With m the maximum of slot j, which keeps the sum from overflowing:

        out[j] = m + log(sum(exp(src[index == j] - m)) + eps)

    An empty slot gives 0, and one whose maximum is infinite gives that maximum.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, floats, with length E on axis `dim`.
    index : Tensor or ndarray
        The slot of each element, in any order: of shape (E,), or broadcast as in `scatter`.
    dim : int, default -1
        The axis along which elements are grouped.
    out : Tensor or ndarray, optional
        Updated in place and returned; it fixes N. Each old value counts as one more element of its
        slot.
    dim_size : int, optional
        N, if there is no `out`. By default, the greatest index + 1.
    eps : float, default 1e-12
        Added to each sum of exponentials.

    Returns
    -------
    out : Tensor or ndarray
        In the dtype and shape of `src`, but with length N on axis `dim`.

    Raises
    ------
    InputError
        If `src` is not of floats, an index is outside [0, N), or a shape does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import scatter_logsumexp
    >>> scatter_logsumexp(torch.tensor([0.0, 3, 0]), torch.tensor([0, 1, 0]))
    tensor([0.6931, 3.0000])
    """
    names, target = "scatter_logsumexp initial=out", True if out is None else out
    return operators.logsumexp_slots(names, src, index, dim, dim_size, eps, out, target)


@public
def scatter_std(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Array:
    """Return the standard deviation of the elements that have the same index.

    For the n elements x of slot j:

        out[j] = sqrt(sum((x - mean(x))**2) / (max(n - unbiased, 1) + 1e-6))

    An empty slot gives 0. A deviation of 0 passes no gradient.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, floats or integers, with length E on axis `dim`.
    index : Tensor or ndarray
        The slot of each element, in any order: of shape (E,), or broadcast as in `scatter`.
    dim : int, default -1
        The axis along which elements are grouped.
    out : Tensor or ndarray, optional
        Updated in place and returned; it fixes N. Its old values are added to the sums of squares.
    dim_size : int, optional
        N, if there is no `out`. By default, the greatest index + 1.
    unbiased : bool, default True
        Whether to divide by n - 1 (Bessel's correction) in place of n.

    Returns
    -------
    out : Tensor or ndarray
        In the shape of `src`, but with length N on axis `dim`. It has the dtype of `src`, or
        float32 for integers.

    Raises
    ------
    InputError
        If an index is outside [0, N), or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import scatter_std
    >>> scatter_std(torch.tensor([1.0, 7, 3]), torch.tensor([0, 1, 0]))
    tensor([1.4142, 0.0000])
    """
    names, target = "scatter_std initial=out", True if out is None else out
    return operators.std_slots(names, src, index, dim, dim_size, unbiased, out, target)
