"""Reductions and gathers by a sorted index."""

from ...backend import Array, public
from .. import operators
from .reduction import check_reduce, reduce_slots


@public
def segment_coo(
    src: Array,
    index: Array,
    out: Array | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Array:
    """Reduce each run of equal entries in a sorted index.

    This is `scatter` along the last axis of `index`, for an index that is sorted, as the rows of a
    sparse matrix are in coordinate (COO) format. For a sum of 1-D input:

        out[index[i]] += src[i]

    An empty slot gives 0. Integer means round towards zero. Minima and maxima skip NaN. Gradients
    reach `src` and the old values of `out`.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, of shape (*batch, E, *features). Integers or floats; a sum also takes bool and
        complex.
    index : Tensor or ndarray
        The slot of each element, int32 or int64, of shape (*batch, E) and sorted on its last axis.
        Batch axes of length 1 are broadcast.
    out : Tensor or ndarray, optional
        Of shape (*batch, N, *features), updated in place and returned. Its old values are added to
        a sum (for a mean, before dividing), and stay in a minimum or maximum unless an element is
        strictly less or greater.
    dim_size : int, optional
        N, if there is no `out`. By default, the greatest index + 1.
    reduce : str, default "sum"
        "sum" (or "add"), "mean", "min" or "max".

    Returns
    -------
    out : Tensor or ndarray
        Of shape (*batch, N, *features), in the dtype of `src`.

    Raises
    ------
    InputError
        If `index` is not sorted or has an entry outside [0, N), `index` or `out` does not fit
        `src`, or `reduce` is unknown.

    See Also
    --------
    scatter : For an index in any order.
    gather_coo : Copies each slot's value back to its elements.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import segment_coo
    >>> segment_coo(torch.tensor([1.0, 3, 5]), torch.tensor([0, 0, 2]), reduce="mean").tolist()
    [2.0, 0.0, 5.0]
    """
    names = "segment_coo initial=out"
    reduce = check_reduce(names, "coo", reduce)
    return reduce_slots(names, src, index, "coo", 0, dim_size, out, reduce)[0]


@public
def segment_sum_coo(
    src: Array, index: Array, out: Array | None = None, dim_size: int | None = None
) -> Array:
    """Return the sum of each run of a sorted index.

    For 1-D input, `out[j] = sum(src[index == j])`. An empty slot gives 0. `segment_coo` has the
    full rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, of shape (*batch, E, *features).
    index : Tensor or ndarray
        The slot of each element, of shape (*batch, E), sorted on its last axis.
    out : Tensor or ndarray, optional
        Updated in place and returned; it fixes N. The sums are added to it.
    dim_size : int, optional
        N, if there is no `out`. By default, the greatest index + 1.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (*batch, N, *features), in the dtype of `src`.

    Raises
    ------
    InputError
        If `index` is not sorted or leaves [0, N), or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import segment_sum_coo
    >>> segment_sum_coo(torch.tensor([2.0, 6, 5]), torch.tensor([0, 0, 2])).tolist()
    [8.0, 0.0, 5.0]
    """
    names = "segment_sum_coo initial=out"
    return reduce_slots(names, src, index, "coo", 0, dim_size, out, "sum")[0]


@public
def segment_add_coo(
    src: Array, index: Array, out: Array | None = None, dim_size: int | None = None
) -> Array:
    """Return the sum of each run of a sorted index.

    For 1-D input, `out[j] = sum(src[index == j])`. An empty slot gives 0. This is another name for
    `segment_sum_coo`. `segment_coo` has the full rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, of shape (*batch, E, *features).
    index : Tensor or ndarray
        The slot of each element, of shape (*batch, E), sorted on its last axis.
    out : Tensor or ndarray, optional
        Updated in place and returned; it fixes N. The sums are added to it.
    dim_size : int, optional
        N, if there is no `out`. By default, the greatest index + 1.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (*batch, N, *features), in the dtype of `src`.

    Raises
    ------
    InputError
        If `index` is not sorted or leaves [0, N), or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import segment_add_coo
    >>> segment_add_coo(torch.tensor([2.0, 6, 5]), torch.tensor([0, 0, 2])).tolist()
    [8.0, 0.0, 5.0]
    """
    names = "segment_add_coo initial=out"
    return reduce_slots(names, src, index, "coo", 0, dim_size, out, "sum")[0]


@public
def segment_mean_coo(
    src: Array, index: Array, out: Array | None = None, dim_size: int | None = None
) -> Array:
    """Return the mean of each run of a sorted index.

    For 1-D input, `out[j] = mean(src[index == j])`. An empty slot gives 0. Integers round towards
    zero. `segment_coo` has the full rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, of shape (*batch, E, *features).
    index : Tensor or ndarray
        The slot of each element, of shape (*batch, E), sorted on its last axis.
    out : Tensor or ndarray, optional
        Updated in place and returned; it fixes N. Its old values are added before dividing.
    dim_size : int, optional
        N, if there is no `out`. By default, the greatest index + 1.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (*batch, N, *features), in the dtype of `src`.

    Raises
    ------
    InputError
        If `index` is not sorted or leaves [0, N), or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import segment_mean_coo
    >>> segment_mean_coo(torch.tensor([2.0, 6, 5]), torch.tensor([0, 0, 2])).tolist()
    [4.0, 0.0, 5.0]
    """
    names = "segment_mean_coo initial=out"
    return reduce_slots(names, src, index, "coo", 0, dim_size, out, "mean")[0]


@public
def segment_min_coo(
    src: Array, index: Array, out: Array | None = None, dim_size: int | None = None
) -> tuple[Array, Array]:
    """Return the minimum of each run of a sorted index, and its position.

    For 1-D input, `out[j] = min(src[index == j])`. An empty slot gives 0. NaN, `inf` and
    `finfo(dtype).max` are skipped, and a slot with only these gives 0. The chosen element gets the
    whole gradient. `segment_coo` has the full rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, of shape (*batch, E, *features).
    index : Tensor or ndarray
        The slot of each element, of shape (*batch, E), sorted on its last axis.
    out : Tensor or ndarray, optional
        Updated in place and returned; it fixes N. An old value stays unless an element is less.
    dim_size : int, optional
        N, if there is no `out`. By default, the greatest index + 1.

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
        If `index` is not sorted or leaves [0, N), or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import segment_min_coo
    >>> out, arg = segment_min_coo(torch.tensor([2.0, 6, 5]), torch.tensor([0, 0, 2]))
    >>> out.tolist(), arg.tolist()
    ([2.0, 0.0, 5.0], [0, 3, 2])
    """
    names = "segment_min_coo initial=out"
    return reduce_slots(names, src, index, "coo", 0, dim_size, out, "min", arg=True)


@public
def segment_max_coo(
    src: Array, index: Array, out: Array | None = None, dim_size: int | None = None
) -> tuple[Array, Array]:
    """Return the maximum of each run of a sorted index, and its position.

    For 1-D input, `out[j] = max(src[index == j])`. An empty slot gives 0. NaN, `-inf` and
    `finfo(dtype).min` are skipped, and a slot with only these gives 0. The chosen element gets the
    whole gradient. `segment_coo` has the full rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, of shape (*batch, E, *features).
    index : Tensor or ndarray
        The slot of each element, of shape (*batch, E), sorted on its last axis.
    out : Tensor or ndarray, optional
        Updated in place and returned; it fixes N. An old value stays unless an element is greater.
    dim_size : int, optional
        N, if there is no `out`. By default, the greatest index + 1.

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
        If `index` is not sorted or leaves [0, N), or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import segment_max_coo
    >>> out, arg = segment_max_coo(torch.tensor([2.0, 6, 5]), torch.tensor([0, 0, 2]))
    >>> out.tolist(), arg.tolist()
    ([6.0, 0.0, 5.0], [1, 3, 2])
    """
    names = "segment_max_coo initial=out"
    return reduce_slots(names, src, index, "coo", 0, dim_size, out, "max", arg=True)


@public
def gather_coo(src: Array, index: Array, out: Array | None = None) -> Array:
    """Copy each slot's value to the elements that name it.

    For a 1-D index, `out[i] = src[index[i]]`. This is the adjoint of `segment_sum_coo`.

    Parameters
    ----------
    src : Tensor or ndarray
        The slots' values, of shape (*batch, N, *features).
    index : Tensor or ndarray
        The slot of each element, int32 or int64, of shape (*batch, E), in any order.
    out : Tensor or ndarray, optional
        Overwritten with the result, and returned.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (*batch, E, *features), in the dtype of `src`.

    Raises
    ------
    InputError
        If an index is outside [0, N), or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import gather_coo
    >>> gather_coo(torch.tensor([10, 20, 30]), torch.tensor([0, 0, 2])).tolist()
    [10, 10, 30]
    """
    names, target = "gather_coo initial=out", True if out is None else out
    return operators.gather_slots(names, src, index, "coo", 0, None, out, target)
