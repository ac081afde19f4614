"""Searches for the points near each query. docs/operators/neighbors.md gives their rules.

The `search_*` operators serve every spelling. They take `names`, then the arguments of the C
function, so a stand-in can pass boundaries, ask for int32 indices or choose the padding.
"""

from collections.abc import Callable
from math import inf
from typing import Any

import torch
from torch import Tensor

from sureops.torch._kernels import kernels
from sureops.torch._operator import define, dynamic_size
from sureops.torch._script import scriptable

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

_NARROW = (torch.float16, torch.bfloat16, torch.float32)
_BOUNDARIES = "Tensor? ptr_x, Tensor? ptr_y"
_PAIR = f"Tensor x, Tensor y, Tensor? batch_x, Tensor? batch_y, {_BOUNDARIES}"
_GRAPH = "Tensor x, Tensor? batch, Tensor? ptr, SymInt? batch_size"
_ON_HOST = ("ptr", "ptr_x", "ptr_y")


def _rows(points: Tensor) -> Any:
    """Bad input gets some shape here, and is refused when the kernel runs."""
    return points.shape[0] if points.dim() else 0


def _fake_edges(names: str, x: Tensor, *rest: Any) -> Tensor:
    return x.new_empty((2, dynamic_size()), dtype=torch.int64)


def _fake_nearest(names: str, x: Tensor, *rest: Any) -> Tensor:
    return x.new_empty((_rows(x),), dtype=torch.int64)


def _fake_padded(names: str, x: Tensor, y: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    _, _, k, *_, int32 = rest
    shape = (_rows(y), torch.sym_max(k, 0))
    narrow = x.dtype in _NARROW and y.dtype in _NARROW
    return (
        x.new_empty(shape, dtype=torch.int32 if int32 else torch.int64),
        x.new_empty(shape, dtype=torch.float32 if narrow else torch.float64),
    )


def _define_one(
    name: str, parameters: str, fake: Callable[..., Tensor] = _fake_edges
) -> Callable[..., Tensor]:
    kernel = getattr(kernels, name)
    schema = f"_{name}(str names, {parameters}) -> Tensor"
    return define(schema, lambda *args: kernel(*args, True), fake, anywhere=_ON_HOST)


def _define_padded(name: str, parameters: str) -> Callable[..., tuple[Tensor, Tensor]]:
    kernel = getattr(kernels, name)
    schema = (
        f"_{name}(str names, Tensor x, Tensor y, {_BOUNDARIES}, SymInt k, {parameters}, "
        "float padding, bool int32) -> (Tensor, Tensor)"
    )
    return define(schema, lambda *args: kernel(*args, True, True), _fake_padded, anywhere=_ON_HOST)


search_knn = _define_one("knn", f"{_PAIR}, SymInt? batch_size, SymInt k, bool cosine")
search_knn_graph = _define_one("knn_graph", f"{_GRAPH}, SymInt k, bool cosine, bool loop, str flow")
search_radius = _define_one(
    "radius",
    f"{_PAIR}, SymInt? batch_size, float r, SymInt max_num_neighbors, bool ignore_same_index",
)
search_radius_graph = _define_one(
    "radius_graph", f"{_GRAPH}, float r, SymInt max_num_neighbors, bool loop, str flow"
)
search_nearest = _define_one("nearest", _PAIR, _fake_nearest)
search_knn_padded = _define_padded("knn_padded", "bool cosine")
search_radius_padded = _define_padded("radius_padded", "float r")
search_ball = _define_padded("ball_query", "float max_radius, float min_radius, Tensor? order")


@scriptable
def knn(
    x: Tensor,
    y: Tensor,
    k: int,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """Return edges (i, j) from each query `y[i]` to its `k` nearest points `x[j]`, nearest first.

    The sorted vectors `batch_x` and `batch_y` give each row's cloud, and `batch_size` the number
    of clouds. `num_workers` is ignored.
    """
    return search_knn("knn", x, y, batch_x, batch_y, None, None, batch_size, k, cosine)


@scriptable
def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = None,
    loop: bool = False,
    flow: str = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """Return edges (j, i) to each point `x[i]` from the `k` nearest others of its cloud."""
    return search_knn_graph("knn_graph", x, batch, None, batch_size, k, cosine, loop, flow)


@scriptable
def radius(
    x: Tensor,
    y: Tensor,
    r: float,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    batch_size: int | None = None,
    ignore_same_index: bool = False,
) -> Tensor:
    """Return edges (i, j) from each query `y[i]` to the points `x[j]` closer than `r`.

    A query keeps the `max_num_neighbors` lowest j, in ascending order.
    """
    cap, skip = max_num_neighbors, ignore_same_index
    return search_radius("radius", x, y, batch_x, batch_y, None, None, batch_size, r, cap, skip)


@scriptable
def radius_graph(
    x: Tensor,
    r: float,
    batch: Tensor | None = None,
    loop: bool = False,
    max_num_neighbors: int = 32,
    flow: str = "source_to_target",
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """Return edges (j, i) to each point `x[i]` from the others of its cloud closer than `r`."""
    cap = max_num_neighbors
    return search_radius_graph("radius_graph", x, batch, None, batch_size, r, cap, loop, flow)


@scriptable
def nearest(
    x: Tensor, y: Tensor, batch_x: Tensor | None = None, batch_y: Tensor | None = None
) -> Tensor:
    """Return the row of the point of `y` that is nearest to each query `x[i]`."""
    return search_nearest("nearest", x, y, batch_x, batch_y, None, None)


@scriptable
def knn_padded(
    x: Tensor,
    y: Tensor,
    k: int,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    cosine: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return the rows of the `k` points of `x` nearest to each query of `y`, and their distances.

    Both have shape (queries, k), padded with -1 and infinity. `ptr_x` and `ptr_y` hold the
    boundaries of the clouds.
    """
    return search_knn_padded("knn_padded", x, y, ptr_x, ptr_y, k, cosine, inf, False)


@scriptable
def radius_padded(
    x: Tensor, y: Tensor, r: float, k: int, ptr_x: Tensor | None = None, ptr_y: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Like `knn_padded`, for the `k` lowest rows of `x` that are closer than `r`."""
    return search_radius_padded("radius_padded", x, y, ptr_x, ptr_y, k, r, inf, False)


@scriptable
def ball_query(
    x: Tensor,
    y: Tensor,
    r: float,
    k: int,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    min_radius: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """Like `knn_padded`, for `k` points closer than `r`, spread evenly over their ranks.

    Points closer than `min_radius` are left out, except those at the very centre.
    """
    names = "ball_query max_radius=r"
    return search_ball(names, x, y, ptr_x, ptr_y, k, r, min_radius, None, inf, False)


@scriptable
def random_ball_query(
    x: Tensor,
    y: Tensor,
    r: float,
    k: int,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    min_radius: float = 0.0,
    order: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Like `ball_query`, for the first `k` in `order`: by default, `torch.randperm(len(x))`."""
    if order is None and isinstance(x, Tensor):
        order = torch.randperm(_rows(x), device="cpu").to(x.device)
    names = "random_ball_query max_radius=r"
    return search_ball(names, x, y, ptr_x, ptr_y, k, r, min_radius, order, inf, False)
