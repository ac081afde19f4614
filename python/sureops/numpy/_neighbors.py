"""Searches for the points near each query. docs/operators/neighbors.md gives their rules."""

from collections.abc import Callable
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from sureops.numpy._kernels import Array, kernels
from sureops.numpy._random import Seed, generator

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


def _one(kernel: Callable[..., Array], *args: object) -> Array:
    return kernel(*args, True)


def _padded(kernel: Callable[..., tuple[Array, Array]], *args: object) -> tuple[Array, Array]:
    return kernel(*args, inf, False, True, True)


def knn(
    x: ArrayLike,
    y: ArrayLike,
    k: int,
    batch_x: ArrayLike | None = None,
    batch_y: ArrayLike | None = None,
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Array:
    """Return edges (i, j) from each query `y[i]` to its `k` nearest points `x[j]`, nearest first.

    The sorted vectors `batch_x` and `batch_y` give each row's cloud, and `batch_size` the number
    of clouds. `num_workers` is ignored.
    """
    return _one(kernels.knn, "knn", x, y, batch_x, batch_y, None, None, batch_size, k, cosine)


def knn_graph(
    x: ArrayLike,
    k: int,
    batch: ArrayLike | None = None,
    loop: bool = False,
    flow: str = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Array:
    """Return edges (j, i) to each point `x[i]` from the `k` nearest others of its cloud."""
    return _one(kernels.knn_graph, "knn_graph", x, batch, None, batch_size, k, cosine, loop, flow)


def radius(
    x: ArrayLike,
    y: ArrayLike,
    r: float,
    batch_x: ArrayLike | None = None,
    batch_y: ArrayLike | None = None,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    batch_size: int | None = None,
    ignore_same_index: bool = False,
) -> Array:
    """Return edges (i, j) from each query `y[i]` to the points `x[j]` closer than `r`.

    A query keeps the `max_num_neighbors` lowest j, in ascending order.
    """
    clouds = (batch_x, batch_y, None, None, batch_size)
    return _one(kernels.radius, "radius", x, y, *clouds, r, max_num_neighbors, ignore_same_index)


def radius_graph(
    x: ArrayLike,
    r: float,
    batch: ArrayLike | None = None,
    loop: bool = False,
    max_num_neighbors: int = 32,
    flow: str = "source_to_target",
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Array:
    """Return edges (j, i) to each point `x[i]` from the others of its cloud closer than `r`."""
    clouds = (batch, None, batch_size)
    return _one(kernels.radius_graph, "radius_graph", x, *clouds, r, max_num_neighbors, loop, flow)


def nearest(
    x: ArrayLike, y: ArrayLike, batch_x: ArrayLike | None = None, batch_y: ArrayLike | None = None
) -> Array:
    """Return the row of the point of `y` that is nearest to each query `x[i]`."""
    return _one(kernels.nearest, "nearest", x, y, batch_x, batch_y, None, None)


def knn_padded(
    x: ArrayLike,
    y: ArrayLike,
    k: int,
    ptr_x: ArrayLike | None = None,
    ptr_y: ArrayLike | None = None,
    cosine: bool = False,
) -> tuple[Array, Array]:
    """Return the rows of the `k` points of `x` nearest to each query of `y`, and their distances.

    Both have shape (queries, k), padded with -1 and infinity. `ptr_x` and `ptr_y` hold the
    boundaries of the clouds.
    """
    return _padded(kernels.knn_padded, "knn_padded", x, y, ptr_x, ptr_y, k, cosine)


def radius_padded(
    x: ArrayLike,
    y: ArrayLike,
    r: float,
    k: int,
    ptr_x: ArrayLike | None = None,
    ptr_y: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Like `knn_padded`, for the `k` lowest rows of `x` that are closer than `r`."""
    return _padded(kernels.radius_padded, "radius_padded", x, y, ptr_x, ptr_y, k, r)


def ball_query(
    x: ArrayLike,
    y: ArrayLike,
    r: float,
    k: int,
    ptr_x: ArrayLike | None = None,
    ptr_y: ArrayLike | None = None,
    min_radius: float = 0.0,
) -> tuple[Array, Array]:
    """Like `knn_padded`, for `k` points closer than `r`, spread evenly over their ranks.

    Points closer than `min_radius` are left out, except those at the very centre.
    """
    names = "ball_query max_radius=r"
    return _padded(kernels.ball_query, names, x, y, ptr_x, ptr_y, k, r, min_radius, None)


def random_ball_query(
    x: ArrayLike,
    y: ArrayLike,
    r: float,
    k: int,
    ptr_x: ArrayLike | None = None,
    ptr_y: ArrayLike | None = None,
    min_radius: float = 0.0,
    order: ArrayLike | None = None,
    rng: Seed = None,
) -> tuple[Array, Array]:
    """Like `ball_query`, for the first `k` in `order`: by default, a permutation from `rng`."""
    names = "random_ball_query max_radius=r"
    if order is None:
        try:
            rows = np.shape(x)[0]
        except (IndexError, TypeError, ValueError, RuntimeError):
            rows = 0  # The kernel says what is wrong.
        order = generator(names, rng).permutation(rows)
    return _padded(kernels.ball_query, names, x, y, ptr_x, ptr_y, k, r, min_radius, order)
