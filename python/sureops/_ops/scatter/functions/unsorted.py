"""Reductions by an index in any order."""

from ...backend import Array, public
from .reduction import check_reduce, reduce_slots


@public
def scatter(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Array:
    """Reduce the elements of `src` that have the same index.

    Axis `dim`, of length E, becomes N slots, and `index` assigns each element to one. For a sum of
    1-D input:

        out[index[i]] += src[i]

    An empty slot gives 0, or 1 for a product unless `src` is empty. Integer means round down.
    Minima and maxima skip NaN. Gradients reach `src` and the old values of `out`.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, of any shape, with length E on axis `dim`. Integers or floats; a sum also
        takes bool and complex.
    index : Tensor or ndarray
        The slot of each element, int32 or int64, in any order. A 1-D index lies along `dim`. Any
        index gains trailing axes up to the rank of `src`, and is broadcast to its shape.
    dim : int, default -1
        The axis to reduce.
    out : Tensor or ndarray, optional
        Updated in place and returned. Its length on `dim` is N. Its old values are added to a sum
        (for a mean, before dividing), multiply a product, and stay in a minimum or maximum unless
        an element is strictly less or greater.
    dim_size : int, optional
        N, if there is no `out`. By default, the greatest index + 1.
    reduce : str, default "sum"
        "sum" (or "add"), "mul", "mean", "min" or "max".

    Returns
    -------
    out : Tensor or ndarray
        In the dtype and shape of `src`, but with length N on axis `dim`.

    Raises
    ------
    InputError
        If an index is outside [0, N), `dim` is no axis of `src`, `index` or `out` does not fit
        `src`, or `reduce` is unknown.

    See Also
    --------
    scatter_max : Also gives the position of each maximum.
    segment_coo, segment_csr : For elements that are sorted by slot.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import scatter
    >>> src = torch.tensor([[1, 2], [3, 4], [5, 6]])
    >>> scatter(src, torch.tensor([0, 2, 0]), dim=0).tolist()
    [[6, 8], [0, 0], [3, 4]]
    >>> scatter(src, torch.tensor([0, 2, 0]), dim=0, dim_size=4, reduce="max").tolist()
    [[5, 6], [0, 0], [3, 4], [0, 0]]
    """
    names = "scatter initial=out"
    reduce = check_reduce(names, "scatter", reduce)
    return reduce_slots(names, src, index, "scatter", dim, dim_size, out, reduce)[0]


@public
def scatter_sum(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Return the sum of the elements that have the same index.

    For 1-D input, `out[j] = sum(src[index == j])`. An empty slot gives 0. `scatter` has the full
    rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, with length E on axis `dim`.
    index : Tensor or ndarray
        The slot of each element, in any order: of shape (E,), or broadcast as in `scatter`.
    dim : int, default -1
        The axis to reduce.
    out : Tensor or ndarray, optional
        Updated in place and returned; it fixes N. The sums are added to it.
    dim_size : int, optional
        N, if there is no `out`. By default, the greatest index + 1.

    Returns
    -------
    out : Tensor or ndarray
        In the dtype and shape of `src`, but with length N on axis `dim`.

    Raises
    ------
    InputError
        If an index is outside [0, N), or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import scatter_sum
    >>> scatter_sum(torch.tensor([2.0, 6, 5]), torch.tensor([0, 0, 2])).tolist()
    [8.0, 0.0, 5.0]
    """
    names = "scatter_sum initial=out"
    return reduce_slots(names, src, index, "scatter", dim, dim_size, out, "sum")[0]


@public
def scatter_add(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Return the sum of the elements that have the same index.

    For 1-D input, `out[j] = sum(src[index == j])`. An empty slot gives 0. This is another name for
    `scatter_sum`. `scatter` has the full rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, with length E on axis `dim`.
    index : Tensor or ndarray
        The slot of each element, in any order: of shape (E,), or broadcast as in `scatter`.
    dim : int, default -1
        The axis to reduce.
    out : Tensor or ndarray, optional
        Updated in place and returned; it fixes N. The sums are added to it.
    dim_size : int, optional
        N, if there is no `out`. By default, the greatest index + 1.

    Returns
    -------
    out : Tensor or ndarray
        In the dtype and shape of `src`, but with length N on axis `dim`.

    Raises
    ------
    InputError
        If an index is outside [0, N), or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import scatter_add
    >>> scatter_add(torch.tensor([2.0, 6, 5]), torch.tensor([0, 0, 2])).tolist()
    [8.0, 0.0, 5.0]
    """
    names = "scatter_add initial=out"
    return reduce_slots(names, src, index, "scatter", dim, dim_size, out, "sum")[0]


@public
def scatter_mul(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Return the product of the elements that have the same index.

    For 1-D input, `out[j] = prod(src[index == j])`. An empty slot gives 1, unless `src` is empty:
    then all give 0. `scatter` has the full rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, with length E on axis `dim`.
    index : Tensor or ndarray
        The slot of each element, in any order: of shape (E,), or broadcast as in `scatter`.
    dim : int, default -1
        The axis to reduce.
    out : Tensor or ndarray, optional
        Updated in place and returned; it fixes N. It is multiplied by the products.
    dim_size : int, optional
        N, if there is no `out`. By default, the greatest index + 1.

    Returns
    -------
    out : Tensor or ndarray
        In the dtype and shape of `src`, but with length N on axis `dim`.

    Raises
    ------
    InputError
        If an index is outside [0, N), or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import scatter_mul
    >>> scatter_mul(torch.tensor([2.0, 6, 5]), torch.tensor([0, 0, 2])).tolist()
    [12.0, 1.0, 5.0]
    """
    names = "scatter_mul initial=out"
    return reduce_slots(names, src, index, "scatter", dim, dim_size, out, "mul")[0]


@public
def scatter_mean(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> Array:
    """Return the mean of the elements that have the same index.

    For 1-D input, `out[j] = mean(src[index == j])`. An empty slot gives 0. Integers round down.
    `scatter` has the full rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, with length E on axis `dim`.
    index : Tensor or ndarray
        The slot of each element, in any order: of shape (E,), or broadcast as in `scatter`.
    dim : int, default -1
        The axis to reduce.
    out : Tensor or ndarray, optional
        Updated in place and returned; it fixes N. Its old values are added before dividing.
    dim_size : int, optional
        N, if there is no `out`. By default, the greatest index + 1.

    Returns
    -------
    out : Tensor or ndarray
        In the dtype and shape of `src`, but with length N on axis `dim`.

    Raises
    ------
    InputError
        If an index is outside [0, N), or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import scatter_mean
    >>> scatter_mean(torch.tensor([2.0, 6, 5]), torch.tensor([0, 0, 2])).tolist()
    [4.0, 0.0, 5.0]
    """
    names = "scatter_mean initial=out"
    return reduce_slots(names, src, index, "scatter", dim, dim_size, out, "mean")[0]


@public
def scatter_min(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> tuple[Array, Array]:
    """Return the minimum of the elements that have the same index, and its position.

    For 1-D input, `out[j] = min(src[index == j])`. An empty slot gives 0. NaN, `inf` and
    `finfo(dtype).max` are skipped, and a slot with only these gives 0. The chosen element gets the
    whole gradient. `scatter` has the full rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, with length E on axis `dim`.
    index : Tensor or ndarray
        The slot of each element, in any order: of shape (E,), or broadcast as in `scatter`.
    dim : int, default -1
        The axis to reduce.
    out : Tensor or ndarray, optional
        Updated in place and returned; it fixes N. An old value stays unless an element is less.
    dim_size : int, optional
        N, if there is no `out`. By default, the greatest index + 1.

    Returns
    -------
    out : Tensor or ndarray
        In the dtype and shape of `src`, but with length N on axis `dim`.
    arg : Tensor or ndarray
        int64, in the shape of `out`: the position on the reduced axis of the first minimum, or E if
        no element was chosen.

    Raises
    ------
    InputError
        If an index is outside [0, N), or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import scatter_min
    >>> out, arg = scatter_min(torch.tensor([2.0, 6, 5]), torch.tensor([0, 0, 2]))
    >>> out.tolist(), arg.tolist()
    ([2.0, 0.0, 5.0], [0, 3, 2])
    """
    names = "scatter_min initial=out"
    return reduce_slots(names, src, index, "scatter", dim, dim_size, out, "min", arg=True)


@public
def scatter_max(
    src: Array,
    index: Array,
    dim: int = -1,
    out: Array | None = None,
    dim_size: int | None = None,
) -> tuple[Array, Array]:
    """Return the maximum of the elements that have the same index, and its position.

    For 1-D input, `out[j] = max(src[index == j])`. An empty slot gives 0. NaN, `-inf` and
    `finfo(dtype).min` are skipped, and a slot with only these gives 0. The chosen element gets the
    whole gradient. `scatter` has the full rules.

    Parameters
    ----------
    src : Tensor or ndarray
        The elements, with length E on axis `dim`.
    index : Tensor or ndarray
        The slot of each element, in any order: of shape (E,), or broadcast as in `scatter`.
    dim : int, default -1
        The axis to reduce.
    out : Tensor or ndarray, optional
        Updated in place and returned; it fixes N. An old value stays unless an element is greater.
    dim_size : int, optional
        N, if there is no `out`. By default, the greatest index + 1.

    Returns
    -------
    out : Tensor or ndarray
        In the dtype and shape of `src`, but with length N on axis `dim`.
    arg : Tensor or ndarray
        int64, in the shape of `out`: the position on the reduced axis of the first maximum, or E if
        no element was chosen.

    Raises
    ------
    InputError
        If an index is outside [0, N), or a shape or dtype does not fit.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import scatter_max
    >>> out, arg = scatter_max(torch.tensor([2.0, 6, 5]), torch.tensor([0, 0, 2]))
    >>> out.tolist(), arg.tolist()
    ([6.0, 0.0, 5.0], [1, 3, 2])
    """
    names = "scatter_max initial=out"
    return reduce_slots(names, src, index, "scatter", dim, dim_size, out, "max", arg=True)
