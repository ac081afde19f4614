"""Reductions and gathers by offsets."""

from ...backend import Array, public
from .. import operators
from .reduction import check_reduce, reduce_slots


@public
def segment_csr(src: Array, indptr: Array, out: Array | None = None, reduce: str = "sum") -> Array:
    """Reduce each range of `src` between two consecutive offsets.

    The offsets delimit N slots, as they do the rows of a matrix in compressed sparse row (CSR)
    format. For a sum with 1-D `indptr`:

        out[j] = sum(src[indptr[j]:indptr[j + 1]])

    An empty slot gives 0, and elements in no slot are ignored. Integer means round towards zero.
    Minima and maxima skip NaN. Gradients reach `src`.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, of shape (*batch, E, *features). Integers or floats; a sum also takes bool and
        complex.
    indptr : Tensor or ndarray
        The offsets, int32 or int64, of shape (*batch, N + 1). They lie in [0, E] and never
        decrease. Batch axes of length 1 are broadcast.
    out : Tensor or ndarray, optional
        Overwritten with the result, and returned.
    reduce : str, default "sum"
        "sum" (or "add"), "mean", "min" or "max".

    Returns
    -------
    out : Tensor or ndarray
        Of shape (*batch, N, *features), in the dtype of `src`.

    Raises
    ------
    InputError
        If `indptr` decreases or leaves [0, E], `indptr` or `out` does not fit `src`, or `reduce` is
        unknown.

    See Also
    --------
    segment_coo : Takes each element's slot in place of offsets.
    gather_csr : Copies each slot's value back to its elements.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import segment_csr
    >>> segment_csr(torch.tensor([1.0, 3, 5]), torch.tensor([0, 2, 2, 3]), reduce="mean").tolist()
    [2.0, 0.0, 5.0]
    """
    names = "segment_csr initial=out index=indptr"
    reduce = check_reduce(names, "csr", reduce)
    return reduce_slots(names, src, indptr, "csr", 0, None, out, reduce)[0]


@public
def segment_sum_csr(src: Array, indptr: Array, out: Array | None = None) -> Array:
    """Return the sum of each range between two offsets.

    For 1-D input, `out[j] = sum(src[indptr[j]:indptr[j + 1]])`. An empty slot gives 0.
    `segment_csr` has the full rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, of shape (*batch, E, *features).
    indptr : Tensor or ndarray
        The offsets of the N slots, of shape (*batch, N + 1).
    out : Tensor or ndarray, optional
        Overwritten with the result, and returned.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (*batch, N, *features), in the dtype of `src`.

    Raises
    ------
    InputError
        If `indptr` decreases or leaves [0, E], or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import segment_sum_csr
    >>> segment_sum_csr(torch.tensor([2.0, 6, 5]), torch.tensor([0, 2, 2, 3])).tolist()
    [8.0, 0.0, 5.0]
    """
    names = "segment_sum_csr initial=out index=indptr"
    return reduce_slots(names, src, indptr, "csr", 0, None, out, "sum")[0]


@public
def segment_add_csr(src: Array, indptr: Array, out: Array | None = None) -> Array:
    """Return the sum of each range between two offsets.

    For 1-D input, `out[j] = sum(src[indptr[j]:indptr[j + 1]])`. An empty slot gives 0. This is
    another name for `segment_sum_csr`. `segment_csr` has the full rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, of shape (*batch, E, *features).
    indptr : Tensor or ndarray
        The offsets of the N slots, of shape (*batch, N + 1).
    out : Tensor or ndarray, optional
        Overwritten with the result, and returned.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (*batch, N, *features), in the dtype of `src`.

    Raises
    ------
    InputError
        If `indptr` decreases or leaves [0, E], or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import segment_add_csr
    >>> segment_add_csr(torch.tensor([2.0, 6, 5]), torch.tensor([0, 2, 2, 3])).tolist()
    [8.0, 0.0, 5.0]
    """
    names = "segment_add_csr initial=out index=indptr"
    return reduce_slots(names, src, indptr, "csr", 0, None, out, "sum")[0]


@public
def segment_mean_csr(src: Array, indptr: Array, out: Array | None = None) -> Array:
    """Return the mean of each range between two offsets.

    For 1-D input, `out[j] = mean(src[indptr[j]:indptr[j + 1]])`. An empty slot gives 0. Integers
    round towards zero. `segment_csr` has the full rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, of shape (*batch, E, *features).
    indptr : Tensor or ndarray
        The offsets of the N slots, of shape (*batch, N + 1).
    out : Tensor or ndarray, optional
        Overwritten with the result, and returned.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (*batch, N, *features), in the dtype of `src`.

    Raises
    ------
    InputError
        If `indptr` decreases or leaves [0, E], or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import segment_mean_csr
    >>> segment_mean_csr(torch.tensor([2.0, 6, 5]), torch.tensor([0, 2, 2, 3])).tolist()
    [4.0, 0.0, 5.0]
    """
    names = "segment_mean_csr initial=out index=indptr"
    return reduce_slots(names, src, indptr, "csr", 0, None, out, "mean")[0]


@public
def segment_min_csr(src: Array, indptr: Array, out: Array | None = None) -> tuple[Array, Array]:
    """Return the minimum of each range between two offsets, and its position.

    For 1-D input, `out[j] = min(src[indptr[j]:indptr[j + 1]])`. An empty slot gives 0. NaN, `inf`
    and `finfo(dtype).max` are skipped, and a slot with only these gives `finfo(dtype).max`. The
    chosen element gets the whole gradient. `segment_csr` has the full rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, of shape (*batch, E, *features).
    indptr : Tensor or ndarray
        The offsets of the N slots, of shape (*batch, N + 1).
    out : Tensor or ndarray, optional
        Overwritten with the result, and returned.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (*batch, N, *features), in the dtype of `src`.
    arg : Tensor or ndarray
        int64, in the shape of `out`: the position on the reduced axis of the first minimum, or E if
        no element was chosen.

    Raises
    ------
    InputError
        If `indptr` decreases or leaves [0, E], or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import segment_min_csr
    >>> out, arg = segment_min_csr(torch.tensor([2.0, 6, 5]), torch.tensor([0, 2, 2, 3]))
    >>> out.tolist(), arg.tolist()
    ([2.0, 0.0, 5.0], [0, 3, 2])
    """
    names = "segment_min_csr initial=out index=indptr"
    return reduce_slots(names, src, indptr, "csr", 0, None, out, "min", arg=True)


@public
def segment_max_csr(src: Array, indptr: Array, out: Array | None = None) -> tuple[Array, Array]:
    """Return the maximum of each range between two offsets, and its position.

    For 1-D input, `out[j] = max(src[indptr[j]:indptr[j + 1]])`. An empty slot gives 0. NaN, `-inf`
    and `finfo(dtype).min` are skipped, and a slot with only these gives `finfo(dtype).min`. The
    chosen element gets the whole gradient. `segment_csr` has the full rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, of shape (*batch, E, *features).
    indptr : Tensor or ndarray
        The offsets of the N slots, of shape (*batch, N + 1).
    out : Tensor or ndarray, optional
        Overwritten with the result, and returned.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (*batch, N, *features), in the dtype of `src`.
    arg : Tensor or ndarray
        int64, in the shape of `out`: the position on the reduced axis of the first maximum, or E if
        no element was chosen.

    Raises
    ------
    InputError
        If `indptr` decreases or leaves [0, E], or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import segment_max_csr
    >>> out, arg = segment_max_csr(torch.tensor([2.0, 6, 5]), torch.tensor([0, 2, 2, 3]))
    >>> out.tolist(), arg.tolist()
    ([6.0, 0.0, 5.0], [1, 3, 2])
    """
    names = "segment_max_csr initial=out index=indptr"
    return reduce_slots(names, src, indptr, "csr", 0, None, out, "max", arg=True)


@public
def gather_csr(src: Array, indptr: Array, out: Array | None = None) -> Array:
    """Repeat each slot's value over the range between its offsets.

    For 1-D `indptr`, `out[indptr[j]:indptr[j + 1]] = src[j]`. This is the adjoint of
    `segment_sum_csr`.

    Parameters
    ----------
    src : Tensor or ndarray
        The slots' values, of shape (*batch, N, *features).
    indptr : Tensor or ndarray
        The offsets, int32 or int64, of shape (*batch, N + 1).
    out : Tensor or ndarray, optional
        Written in place and returned; it fixes E. Positions in no slot keep their values.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (*batch, E, *features), in the dtype of `src`. Without `out`, E is the greatest
        offset, and positions in no slot are 0.

    Raises
    ------
    InputError
        If `indptr` decreases or leaves [0, E], or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import gather_csr
    >>> gather_csr(torch.tensor([10, 20, 30]), torch.tensor([0, 2, 2, 3])).tolist()
    [10, 10, 30]
    """
    names, target = "gather_csr initial=out index=indptr", True if out is None else out
    return operators.gather_slots(names, src, indptr, "csr", 0, None, out, target)
