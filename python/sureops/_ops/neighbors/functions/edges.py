"""Searches that return a list of edges."""

from ...backend import Array, public
from .. import operators


@public
def knn(
    x: Array,
    y: Array,
    k: int,
    batch_x: Array | None = None,
    batch_y: Array | None = None,
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Array:
    """Find the `k` nearest points of each query, as a list of edges.

    Query `y[i]` gets the rows j of its cloud with the least `|x[j] - y[i]|`. Ties go to the lowest
    j. The search is exact.

    Parameters
    ----------
    x : Tensor or ndarray
        The points, of shape (n, d) or (n,), finite.
    y : Tensor or ndarray
        The queries, of shape (m, d) or (m,), finite, in the dtype of `x`.
    k : int
        The neighbours for each query. A smaller cloud gives all its points.
    batch_x : Tensor or ndarray, optional
        The cloud of each point, of shape (n,), sorted. By default all are in cloud 0.
    batch_y : Tensor or ndarray, optional
        The same for the queries, of shape (m,). A query searches only its own cloud.
    cosine : bool, default False
        Whether distance is 1 minus the cosine of the angle, in place of Euclidean.
    num_workers : int, default 1
        Ignored.
    batch_size : int, optional
        The number of clouds. If given, every cloud's number must be below it.

    Returns
    -------
    edges : Tensor or ndarray
        int64, of shape (2, E). Each column is (i, j); they come query by query, nearest first.

    Raises
    ------
    InputError
        If a coordinate is not finite, `x` and `y` differ in width or dtype, `k` is negative, or a
        batch vector is unsorted or of the wrong length.

    See Also
    --------
    knn_graph : Searches a cloud in itself.
    knn_padded : Gives a fixed shape, and the distances.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import knn
    >>> x = torch.tensor([[0.0, 0], [1, 0], [3, 0]])
    >>> knn(x, torch.tensor([[2.5, 0]]), k=2).tolist()
    [[0, 0], [2, 1]]
    """
    return operators.knn("knn", x, y, batch_x, batch_y, batch_size=batch_size, k=k, cosine=cosine)


@public
def knn_graph(
    x: Array,
    k: int,
    batch: Array | None = None,
    loop: bool = False,
    flow: str = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Array:
    """Join each point to its `k` nearest neighbours.

    Point `x[i]` gets an edge from each of the rows j of its cloud with the least `|x[j] - x[i]|`.
    Ties go to the lowest j.

    Parameters
    ----------
    x : Tensor or ndarray
        The points, of shape (n, d) or (n,), finite.
    k : int
        The neighbours for each point. A smaller cloud gives all that it has.
    batch : Tensor or ndarray, optional
        The cloud of each point, of shape (n,), sorted. No edge joins two clouds. By default there
        is one.
    loop : bool, default False
        Whether a point may be its own neighbour.
    flow : str, default "source_to_target"
        "source_to_target" puts the neighbours in row 0, and "target_to_source" in row 1.
    cosine : bool, default False
        Whether distance is 1 minus the cosine of the angle, in place of Euclidean.
    num_workers : int, default 1
        Ignored.
    batch_size : int, optional
        The number of clouds. If given, every cloud's number must be below it.

    Returns
    -------
    edges : Tensor or ndarray
        int64, of shape (2, E). By default each column is (j, i); they come by ascending i, nearest
        first.

    Raises
    ------
    InputError
        If a coordinate is not finite, `k` is negative, `flow` is unknown, or `batch` is unsorted or
        of the wrong length.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import knn_graph
    >>> knn_graph(torch.tensor([[0.0, 0], [1, 0], [3, 0]]), k=1).tolist()
    [[1, 0, 1], [0, 1, 2]]
    """
    return operators.knn_graph(
        "knn_graph", x, batch, batch_size=batch_size, k=k, cosine=cosine, loop=loop, flow=flow
    )


@public
def radius(
    x: Array,
    y: Array,
    r: float,
    batch_x: Array | None = None,
    batch_y: Array | None = None,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    batch_size: int | None = None,
    ignore_same_index: bool = False,
) -> Array:
    """Find the points within a distance of each query, as a list of edges.

    Query `y[i]` gets the rows j of its cloud with `|x[j] - y[i]| < r`.

    Parameters
    ----------
    x : Tensor or ndarray
        The points, of shape (n, d) or (n,), finite.
    y : Tensor or ndarray
        The queries, of shape (m, d) or (m,), finite, in the dtype of `x`.
    r : float
        The radius. A point at exactly this distance is outside.
    batch_x : Tensor or ndarray, optional
        The cloud of each point, of shape (n,), sorted. By default all are in cloud 0.
    batch_y : Tensor or ndarray, optional
        The same for the queries, of shape (m,). A query searches only its own cloud.
    max_num_neighbors : int, default 32
        The most neighbours for one query. A fuller ball keeps its lowest rows, not its nearest.
    num_workers : int, default 1
        Ignored.
    batch_size : int, optional
        The number of clouds. If given, every cloud's number must be below it.
    ignore_same_index : bool, default False
        Whether to leave out j = i, before counting.

    Returns
    -------
    edges : Tensor or ndarray
        int64, of shape (2, E). Each column is (i, j); they come by ascending i, then j.

    Raises
    ------
    InputError
        If a coordinate is not finite, `x` and `y` differ in width or dtype, `r` is negative or NaN,
        or a batch vector is unsorted or of the wrong length.

    See Also
    --------
    radius_graph : Searches a cloud in itself.
    radius_padded : Gives a fixed shape, and the distances.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import radius
    >>> x = torch.tensor([[0.0, 0], [1, 0], [3, 0]])
    >>> radius(x, torch.tensor([[1.0, 0]]), r=2.0).tolist()
    [[0, 0], [0, 1]]
    """
    return operators.radius(
        "radius",
        x,
        y,
        batch_x,
        batch_y,
        batch_size=batch_size,
        r=r,
        max_num_neighbors=max_num_neighbors,
        ignore_same_index=ignore_same_index,
    )


@public
def radius_graph(
    x: Array,
    r: float,
    batch: Array | None = None,
    loop: bool = False,
    max_num_neighbors: int = 32,
    flow: str = "source_to_target",
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Array:
    """Join each point to those within a distance of it.

    Point `x[i]` gets an edge from each row j of its cloud with `|x[j] - x[i]| < r`.

    Parameters
    ----------
    x : Tensor or ndarray
        The points, of shape (n, d) or (n,), finite.
    r : float
        The radius. A point at exactly this distance is outside.
    batch : Tensor or ndarray, optional
        The cloud of each point, of shape (n,), sorted. No edge joins two clouds. By default there
        is one.
    loop : bool, default False
        Whether a point may be its own neighbour.
    max_num_neighbors : int, default 32
        The most neighbours for one query. A fuller ball keeps its lowest rows, not its nearest.
    flow : str, default "source_to_target"
        "source_to_target" puts the neighbours in row 0, and "target_to_source" in row 1.
    num_workers : int, default 1
        Ignored.
    batch_size : int, optional
        The number of clouds. If given, every cloud's number must be below it.

    Returns
    -------
    edges : Tensor or ndarray
        int64, of shape (2, E). By default each column is (j, i); they come by ascending i, then j.

    Raises
    ------
    InputError
        If a coordinate is not finite, `r` is negative or NaN, `flow` is unknown, or `batch` is
        unsorted or of the wrong length.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import radius_graph
    >>> radius_graph(torch.tensor([[0.0, 0], [1, 0], [3, 0]]), r=1.5).tolist()
    [[1, 0], [0, 1]]
    """
    return operators.radius_graph(
        "radius_graph",
        x,
        batch,
        batch_size=batch_size,
        r=r,
        max_num_neighbors=max_num_neighbors,
        loop=loop,
        flow=flow,
    )
