"""Searches for the points near each query. docs/operators/neighbors.md gives their rules."""

from math import inf

from ..backend import Array, Random, Seed, public, shape_of
from . import operators

__all__ = [
    "ball_query",
    "knn",
    "knn_graph",
    "knn_padded",
    "nearest",
    "radius",
    "radius_graph",
    "radius_padded",
    "random_ball_query",
]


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
    """Return edges (i, j) from each query `y[i]` to its `k` nearest points `x[j]`, nearest first.

    The sorted vectors `batch_x` and `batch_y` give each row's cloud, and `batch_size` the number
    of clouds. `num_workers` is ignored.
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
    """Return edges (j, i) to each point `x[i]` from the `k` nearest others of its cloud."""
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
    """Return edges (i, j) from each query `y[i]` to the points `x[j]` closer than `r`.

    A query keeps the `max_num_neighbors` lowest j, in ascending order.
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
    """Return edges (j, i) to each point `x[i]` from the others of its cloud closer than `r`."""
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


@public
def nearest(
    x: Array, y: Array, batch_x: Array | None = None, batch_y: Array | None = None
) -> Array:
    """Return the row of the point of `y` that is nearest to each query `x[i]`."""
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
    """Return the rows of the `k` points of `x` nearest to each query of `y`, and their distances.

    Both have shape (queries, k), padded with -1 and infinity. `ptr_x` and `ptr_y` hold the
    boundaries of the clouds.
    """
    return operators.knn_padded("knn_padded", x, y, ptr_x, ptr_y, k, cosine, padding=inf)


@public
def radius_padded(
    x: Array, y: Array, r: float, k: int, ptr_x: Array | None = None, ptr_y: Array | None = None
) -> tuple[Array, Array]:
    """Like `knn_padded`, for the `k` lowest rows of `x` that are closer than `r`."""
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
    """Like `knn_padded`, for `k` points closer than `r`, spread evenly over their ranks.

    Points closer than `min_radius` are left out, except those at the very centre.
    """
    names = "ball_query max_radius=r"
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
    """Like `ball_query`, for the first `k` in `order`: by default, a permutation from `rng`."""
    names = "random_ball_query max_radius=r"
    if order is None:
        shape = shape_of(x)
        order = Random(names, rng).permutation(shape[0] if shape else 0, beside=x)
    return operators.ball_query(names, x, y, ptr_x, ptr_y, k, r, min_radius, order, padding=inf)
