"""Searches in dense batches of shape (B, n, d), whose indices count within each cloud."""

from math import inf

from ...backend import Array, detached, public
from .. import operators


@public
def knn_points(
    x: Array,
    y: Array,
    k: int,
    lengths_x: Array | None = None,
    lengths_y: Array | None = None,
    norm: int = 2,
) -> tuple[Array, Array]:
    """Find the `k` nearest points of each query in a dense batch, with differentiable distances.

    Query `y[b, i]` gets the j with the least `|x[b, j] - y[b, i]|`, nearest first. Ties go to the
    lowest j.

    Parameters
    ----------
    x : Tensor or ndarray
        The points, of shape (B, n, d): finite floats.
    y : Tensor or ndarray
        The queries, of shape (B, m, d): finite floats.
    k : int
        The slots of each query, at least 1.
    lengths_x : Tensor or ndarray, optional
        The number of points in each cloud of `x`, of shape (B,). Those beyond may hold anything.
    lengths_y : Tensor or ndarray, optional
        The same for `y`.
    norm : int, default 2
        2 for squared Euclidean distances, or 1 for sums of absolute differences.

    Returns
    -------
    index : Tensor or ndarray
        Positions within each cloud of `x`, int64, of shape (B, m, k). Unused slots come last, and
        hold -1.
    distance : Tensor or ndarray
        Of shape (B, m, k), with infinity in unused slots. It is float64 if `x` or `y` is, else
        float32. Gradients reach `x` and `y`.

    Raises
    ------
    InputError
        If a coordinate is not finite, `x` and `y` differ in B or d, or a length, `k` or `norm` is
        out of range.

    See Also
    --------
    gather_points : Gathers features by `index`.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import knn_points
    >>> x = torch.tensor([[[0.0, 0], [3, 0], [1, 1]]])
    >>> index, distance = knn_points(x, torch.tensor([[[3.0, 1]]]), 2)
    >>> index.tolist(), distance.tolist()
    ([[[1, 2]]], [[[1.0, 4.0]]])
    """
    distance, index = operators.knn_points(
        "knn_points", x, y, lengths_x, lengths_y, k, norm, "none", inf
    )
    return index, distance


@public
def radius_points(
    x: Array,
    y: Array,
    r: float,
    k: int,
    lengths_x: Array | None = None,
    lengths_y: Array | None = None,
    repeat: bool = False,
) -> tuple[Array, Array]:
    """Find the first `k` points within a radius of each query in a dense batch.

    Query `y[b, i]` gets the lowest j with `|x[b, j] - y[b, i]| < r`, in ascending order. This is
    the ball query of PointNet++.

    Parameters
    ----------
    x : Tensor or ndarray
        The points, of shape (B, n, d): finite floats.
    y : Tensor or ndarray
        The queries, of shape (B, m, d): finite floats.
    r : float
        The radius, at least 0.
    k : int
        The slots of each query, at least 1.
    lengths_x : Tensor or ndarray, optional
        The number of points in each cloud of `x`, of shape (B,). Those beyond may hold anything.
    lengths_y : Tensor or ndarray, optional
        The same for `y`.
    repeat : bool, default False
        Whether unused slots repeat the query's first neighbour, or hold 0 if it has none. That
        suits a maximum over neighbours. `distance` then has no gradient.

    Returns
    -------
    index : Tensor or ndarray
        Positions within each cloud of `x`, int64, of shape (B, m, k). Unused slots come last, and
        hold -1.
    distance : Tensor or ndarray
        The squared distances, of shape (B, m, k), with 0 in unused slots. They are float64 if `x`
        or `y` is, else float32. Gradients reach `x` and `y`.

    Raises
    ------
    InputError
        If a coordinate is not finite, `x` and `y` differ in B or d, or a length, `r` or `k` is out
        of range.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import radius_points
    >>> x, y = torch.tensor([[[0.0], [5], [6]]]), torch.tensor([[[5.5]]])
    >>> radius_points(x, y, 1.0, 3)[0].tolist()
    [[[1, 2, -1]]]
    >>> radius_points(x, y, 1.0, 3, repeat=True)[0].tolist()
    [[[1, 2, 1]]]
    """
    if repeat:
        x, y = detached(x), detached(y)
    fill = "repeat" if repeat else "none"
    distance, index = operators.radius_points(
        "radius_points", x, y, lengths_x, lengths_y, k, r, fill
    )
    return index, distance


@public
def shell_points(
    x: Array, y: Array, min_radius: float, max_radius: float, k: int, repeat: bool = False
) -> Array:
    """Find the first `k` points between two radii of each query in a dense batch.

    Query `y[b, i]` gets the lowest j with `min_radius <= |x[b, j] - y[b, i]| < max_radius`, or with
    `x[b, j]` equal to the query. This is the dilated ball query of 3DSSD.

    Parameters
    ----------
    x : Tensor or ndarray
        The points, of shape (B, n, d): finite floats.
    y : Tensor or ndarray
        The queries, of shape (B, m, d): finite floats.
    min_radius : float
        The inner radius, at least 0.
    max_radius : float
        The outer radius, which is greater.
    k : int
        The slots of each query, at least 1.
    repeat : bool, default False
        Whether unused slots repeat the query's first neighbour, or hold 0 if it has none.

    Returns
    -------
    index : Tensor or ndarray
        Positions within each cloud of `x`, int64, of shape (B, m, k). Unused slots come last, and
        hold -1.

    Raises
    ------
    InputError
        If a coordinate is not finite, `x` and `y` differ in B or d, or a radius or `k` is out of
        range.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import shell_points
    >>> x = torch.tensor([[[0.0], [1], [2], [3]]])
    >>> shell_points(x, x[:, :1], 1.5, 3.0, 3).tolist()
    [[[0, 2, -1]]]
    """
    fill = "repeat" if repeat else "none"
    return operators.shell_points("shell_points", x, y, k, min_radius, max_radius, fill)


@public
def nearest_points(
    x: Array,
    y: Array,
    lengths_x: Array | None = None,
    lengths_y: Array | None = None,
    norm: int = 2,
) -> tuple[Array, Array, Array, Array]:
    """Find each point's nearest in the other cloud, both ways.

    These are the terms of the Chamfer distance. Ties go to the lowest index.

    Parameters
    ----------
    x : Tensor or ndarray
        Clouds of shape (B, n, d): finite floats.
    y : Tensor or ndarray
        Their partners, of shape (B, m, d): finite floats.
    lengths_x : Tensor or ndarray, optional
        The number of points in each cloud of `x`, of shape (B,). Those beyond may hold anything.
    lengths_y : Tensor or ndarray, optional
        The same for `y`.
    norm : int, default 2
        2 for squared Euclidean distances, or 1 for sums of absolute differences.

    Returns
    -------
    distance_x : Tensor or ndarray
        From each point of `x` to its nearest in `y`, of shape (B, n), and 0 beyond a length. It is
        float64 if `x` or `y` is, else float32. Gradients reach `x` and `y`.
    distance_y : Tensor or ndarray
        The same from `y`, of shape (B, m).
    index_x : Tensor or ndarray
        Which point of `y` that is, int64, of shape (B, n), and -1 beyond a length.
    index_y : Tensor or ndarray
        The same from `y`, of shape (B, m).

    Raises
    ------
    InputError
        If only one cloud of a pair is empty, a coordinate is not finite, `x` and `y` differ in B or
        d, or a length or `norm` is out of range.

    See Also
    --------
    chamfer_distance : The sum of the two means.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import nearest_points
    >>> x, y = torch.tensor([[[0.0], [4]]]), torch.tensor([[[1.0]]])
    >>> [result.tolist() for result in nearest_points(x, y)]
    [[[1.0, 9.0]], [[1.0]], [[0, 0]], [[0]]]
    """
    return operators.nearest_points("nearest_points", x, y, lengths_x, lengths_y, norm)


@public
def cylinder_query(
    x: Array,
    y: Array,
    rotation: Array,
    r: float,
    low: float,
    high: float,
    k: int,
    repeat: bool = False,
) -> Array:
    """Find the first `k` points in a cylinder round each query, as grasp detectors do.

    With `v = (x[b, j] - y[b, i]) @ rotation[b, i]`, point j is inside if

        v[1] ** 2 + v[2] ** 2 < r ** 2  and  low < v[0] < high

    Parameters
    ----------
    x : Tensor or ndarray
        The points, of shape (B, n, 3): finite floats.
    y : Tensor or ndarray
        The queries, of shape (B, m, 3): finite floats.
    rotation : Tensor or ndarray
        Of shape (B, m, 3, 3), or flattened to (B, m, 9). The first column is the cylinder's axis.
    r : float
        The radius, at least 0.
    low, high : float
        The cylinder's ends along its axis.
    k : int
        The slots of each query, at least 1.
    repeat : bool, default False
        Whether unused slots repeat the query's first point, or hold 0 if it has none.

    Returns
    -------
    index : Tensor or ndarray
        Positions within each cloud of `x`, int64, of shape (B, m, k). Unused slots come last, and
        hold -1.

    Raises
    ------
    InputError
        If a value is not finite, the shapes disagree, or `r` or `k` is out of range.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import cylinder_query
    >>> x = torch.tensor([[[2.0, 0, 0], [0, 2, 0], [1, 0.1, 0]]])
    >>> cylinder_query(x, torch.zeros(1, 1, 3), torch.eye(3)[None, None], 0.5, 0, 3, 3).tolist()
    [[[0, 2, -1]]]
    """
    fill = "repeat" if repeat else "none"
    return operators.cylinder_query("cylinder_query", x, y, rotation, k, r, low, high, fill)
