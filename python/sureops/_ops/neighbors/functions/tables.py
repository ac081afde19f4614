"""Searches whose results have a fixed shape."""

from math import inf
from typing import Any

from ...backend import Array, Random, Seed, must_stay_on_gpu, public, shape_of
from .. import operators


def offset_search(names: str, *clouds: Any, **settings: Any) -> tuple[Any, Any]:
    """Call the operator, with only the settings that its `kind` of search reads."""
    defaults = {"r": 0.0, "max_radius": 0.0, "min_radius": 0.0, "fill": "none", "padding": inf}
    return operators.search_by_offset(names, *clouds, **{**defaults, **settings})


def _by_ptr_on_gpu(names: str, *clouds: Any, **settings: Any) -> tuple[Any, Any]:
    names += " offset_x=ptr_x offset_y=ptr_y"
    return offset_search(names, *clouds, leading_zero=True, **settings)


@public
def nearest(
    x: Array, y: Array, batch_x: Array | None = None, batch_y: Array | None = None
) -> Array:
    """Find the one nearest point of each query.

    `index[i]` is the row j of the query's cloud with the least `|y[j] - x[i]|`, the lowest on a
    tie. Unlike in the other searches, the queries come first.

    Parameters
    ----------
    x : Tensor or ndarray
        The queries, of shape (m, d) or (m,), finite.
    y : Tensor or ndarray
        The points, of shape (n, d) or (n,), finite. Its dtype may differ from that of `x`.
    batch_x : Tensor or ndarray, optional
        The cloud of each query, of shape (m,), sorted. By default all are in cloud 0.
    batch_y : Tensor or ndarray, optional
        The same for the points, of shape (n,).

    Returns
    -------
    index : Tensor or ndarray
        Rows of `y`, int64, of shape (m,).

    Raises
    ------
    InputError
        If a cloud has queries but no points, a coordinate is not finite, `x` and `y` differ in
        width, or a batch vector is unsorted or of the wrong length.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import nearest
    >>> nearest(torch.tensor([0.0, 4, 9]), torch.tensor([1.0, 10])).tolist()
    [0, 0, 1]
    """
    return operators.nearest("nearest", x, y, batch_x, batch_y)


@public
def knn_padded(
    x: Array,
    y: Array,
    k: int,
    ptr_x: Array | None = None,
    ptr_y: Array | None = None,
    cosine: bool = False,
) -> tuple[Array, Array]:
    """Find the `k` nearest points of each query, as a table of fixed shape.

    Query `y[i]` gets the rows j of its cloud with the least `|x[j] - y[i]|`, nearest first. Ties go
    to the lowest j.

    Parameters
    ----------
    x : Tensor or ndarray
        The points, of shape (n, d) or (n,), finite.
    y : Tensor or ndarray
        The queries, of shape (m, d) or (m,), finite.
    k : int
        The slots in each query's row of the results.
    ptr_x : Tensor or ndarray, optional
        Boundaries from 0 to n: cloud b is `x[ptr_x[b]:ptr_x[b + 1]]`. By default there is one
        cloud.
    ptr_y : Tensor or ndarray, optional
        The same for the queries, from 0 to m. A query searches only its own cloud.
    cosine : bool, default False
        Whether distance is 1 minus the cosine of the angle, in place of Euclidean.

    Returns
    -------
    index : Tensor or ndarray
        Rows of `x`, int64, of shape (m, k). Unused slots come last, and hold -1.
    distance : Tensor or ndarray
        Of shape (m, k), with infinity in unused slots. It is float64 if `x` or `y` is float64 or of
        integers, else float32, and has no gradient.

    Raises
    ------
    InputError
        If a coordinate is not finite, `x` and `y` differ in width, `k` is negative, or boundaries
        do not rise from 0 to the number of rows.

    See Also
    --------
    grouping : Gathers features by `index`.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import knn_padded
    >>> index, distance = knn_padded(torch.tensor([0.0, 3]), torch.tensor([2.0]), k=3)
    >>> index.tolist(), distance.tolist()
    ([[1, 0, -1]], [[1.0, 2.0, inf]])
    """
    if must_stay_on_gpu(ptr_x, ptr_y):
        kind = "cosine" if cosine else "knn"
        return _by_ptr_on_gpu("knn_padded", x, y, ptr_x, ptr_y, kind=kind, k=k)
    return operators.knn_padded("knn_padded", x, y, ptr_x, ptr_y, k, cosine, padding=inf)


@public
def radius_padded(
    x: Array, y: Array, r: float, k: int, ptr_x: Array | None = None, ptr_y: Array | None = None
) -> tuple[Array, Array]:
    """Find up to `k` points within a distance of each query, as a table of fixed shape.

    Query `y[i]` gets the lowest rows j of its cloud with `|x[j] - y[i]| < r`, in ascending order.

    Parameters
    ----------
    x : Tensor or ndarray
        The points, of shape (n, d) or (n,), finite.
    y : Tensor or ndarray
        The queries, of shape (m, d) or (m,), finite.
    r : float
        The radius. A point at exactly this distance is outside.
    k : int
        The slots in each query's row of the results.
    ptr_x : Tensor or ndarray, optional
        Boundaries from 0 to n: cloud b is `x[ptr_x[b]:ptr_x[b + 1]]`. By default there is one
        cloud.
    ptr_y : Tensor or ndarray, optional
        The same for the queries, from 0 to m. A query searches only its own cloud.

    Returns
    -------
    index : Tensor or ndarray
        Rows of `x`, int64, of shape (m, k). Unused slots come last, and hold -1.
    distance : Tensor or ndarray
        Of shape (m, k), with infinity in unused slots, as for `knn_padded`.

    Raises
    ------
    InputError
        If `r` is negative or NaN, or for what `knn_padded` refuses.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import radius_padded
    >>> index, distance = radius_padded(torch.tensor([0.0, 3, 9]), torch.tensor([2.0]), r=2.5, k=3)
    >>> index.tolist(), distance.tolist()
    ([[0, 1, -1]], [[2.0, 1.0, inf]])
    """
    if must_stay_on_gpu(ptr_x, ptr_y):
        return _by_ptr_on_gpu("radius_padded", x, y, ptr_x, ptr_y, kind="radius", k=k, r=r)
    return operators.radius_padded("radius_padded", x, y, ptr_x, ptr_y, k, r, padding=inf)


@public
def ball_query(
    x: Array,
    y: Array,
    r: float,
    k: int,
    ptr_x: Array | None = None,
    ptr_y: Array | None = None,
    min_radius: float = 0.0,
) -> tuple[Array, Array]:
    """Pick up to `k` points of each query's ball, spread evenly from near to far.

    The ball of `y[i]` is the rows j of its cloud with `min_radius <= |x[j] - y[i]| < r`, or with a
    squared distance of at most 1e-5. They are ranked by distance. If there are `count > k`, slot s
    takes rank `s * count // k`.

    Parameters
    ----------
    x : Tensor or ndarray
        The points, of shape (n, d) or (n,), finite.
    y : Tensor or ndarray
        The queries, of shape (m, d) or (m,), finite.
    r : float
        The radius. A point at exactly this distance is outside.
    k : int
        The slots in each query's row of the results.
    ptr_x : Tensor or ndarray, optional
        Boundaries from 0 to n: cloud b is `x[ptr_x[b]:ptr_x[b + 1]]`. By default there is one
        cloud.
    ptr_y : Tensor or ndarray, optional
        The same for the queries, from 0 to m. A query searches only its own cloud.
    min_radius : float, default 0.0
        Nearer points are left out, unless their squared distance is at most 1e-5.

    Returns
    -------
    index : Tensor or ndarray
        Rows of `x`, int64, of shape (m, k), nearest first. Unused slots come last, and hold -1.
    distance : Tensor or ndarray
        Of shape (m, k), with infinity in unused slots, as for `knn_padded`.

    Raises
    ------
    InputError
        Unless `0 <= min_radius < r`, or for what `knn_padded` refuses.

    See Also
    --------
    radius_padded : Keeps the lowest rows, as the ball query of PointNet++ does.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import ball_query
    >>> x = torch.tensor([1.0, 2, 3, 4, 9])
    >>> index, distance = ball_query(x, torch.tensor([0.0]), r=5.0, k=2)
    >>> index.tolist(), distance.tolist()
    ([[0, 2]], [[1.0, 3.0]])
    """
    names = "ball_query max_radius=r"
    if must_stay_on_gpu(ptr_x, ptr_y):
        radii = {"max_radius": r, "min_radius": min_radius}
        return _by_ptr_on_gpu(names, x, y, ptr_x, ptr_y, kind="ball", k=k, **radii)
    return operators.ball_query(names, x, y, ptr_x, ptr_y, k, r, min_radius, padding=inf)


@public
def random_ball_query(
    x: Array,
    y: Array,
    r: float,
    k: int,
    ptr_x: Array | None = None,
    ptr_y: Array | None = None,
    min_radius: float = 0.0,
    order: Array | None = None,
    rng: Seed = None,
) -> tuple[Array, Array]:
    """Pick up to `k` points of each query's ball at random.

    The ball is as for `ball_query`. Each query takes the first `k` of its points in `order`, which
    all queries share.

    Parameters
    ----------
    x : Tensor or ndarray
        The points, of shape (n, d) or (n,), finite.
    y : Tensor or ndarray
        The queries, of shape (m, d) or (m,), finite.
    r : float
        The radius. A point at exactly this distance is outside.
    k : int
        The slots in each query's row of the results.
    ptr_x : Tensor or ndarray, optional
        Boundaries from 0 to n: cloud b is `x[ptr_x[b]:ptr_x[b + 1]]`. By default there is one
        cloud.
    ptr_y : Tensor or ndarray, optional
        The same for the queries, from 0 to m. A query searches only its own cloud.
    min_radius : float, default 0.0
        Nearer points are left out, unless their squared distance is at most 1e-5.
    order : Tensor or ndarray, optional
        A permutation of the rows of `x`, of shape (n,). By default a random one.
    rng : int or Generator, optional
        A seed or a generator for the default `order`. Without it, tensors draw from PyTorch's
        global generator, and arrays from a fresh one.

    Returns
    -------
    index : Tensor or ndarray
        Rows of `x`, int64, of shape (m, k). Unused slots come last, and hold -1.
    distance : Tensor or ndarray
        Of shape (m, k), with infinity in unused slots, as for `knn_padded`.

    Raises
    ------
    InputError
        If `order` is no permutation, or for what `ball_query` refuses.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import random_ball_query
    >>> x, order = torch.tensor([1.0, 2, 3, 9]), torch.tensor([3, 2, 0, 1])
    >>> random_ball_query(x, torch.tensor([0.0]), r=5.0, k=2, order=order)[0].tolist()
    [[2, 0]]
    """
    names = "random_ball_query max_radius=r"
    if order is None:
        shape = shape_of(x)
        order = Random(names, rng).permutation(shape[0] if shape else 0, beside=x)
    return operators.ball_query(names, x, y, ptr_x, ptr_y, k, r, min_radius, order, padding=inf)


@public
def search_by_offset(
    x: Array, y: Array, k: int, offset_x: Array, offset_y: Array, r: float | None = None
) -> tuple[Array, Array]:
    """Do `knn_padded`, or with `r` `radius_padded`, on clouds that are given by their ends.

    The host never reads offsets that are on a GPU, so the call can be captured into a CUDA graph.

    Parameters
    ----------
    x : Tensor or ndarray
        The points, of shape (n, d) or (n,), finite.
    y : Tensor or ndarray
        The queries, of shape (m, d) or (m,), finite.
    k : int
        The slots in each query's row of the results.
    offset_x : Tensor or ndarray
        Where each cloud of `x` ends: the cumulative sum of their sizes, int32 or int64, of shape
        (B,), on the device of `x`.
    offset_y : Tensor or ndarray
        The same for the queries. A query searches only its own cloud.
    r : float, optional
        The radius. Without it, each query gets its `k` nearest points.

    Returns
    -------
    index : Tensor or ndarray
        Rows of `x`, int64, of shape (m, k). Unused slots come last, and hold -1.
    distance : Tensor or ndarray
        Of shape (m, k), with infinity in unused slots, as for `knn_padded`.

    Raises
    ------
    InputError
        If an offset decreases or does not end at the number of rows, or for what `knn_padded` and
        `radius_padded` refuse.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import search_by_offset
    >>> x, offset = torch.tensor([0.0, 3, 1]), torch.tensor([2, 3])
    >>> search_by_offset(x, x, 2, offset, offset)[0].tolist()
    [[0, 1], [1, 0], [2, -1]]
    """
    kind, radius = ("knn", 0.0) if r is None else ("radius", r)
    return offset_search("search_by_offset", x, y, offset_x, offset_y, kind=kind, k=k, r=radius)
