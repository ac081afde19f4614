"""include/sureops/neighbors.h as PyTorch operators. Only distances in a batch have gradients."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import dynamic_size, like, size
from sureops._torch.operator import define

_NARROW = (torch.float16, torch.bfloat16, torch.float32)


def _fake_edges(x: Tensor) -> Tensor:
    return x.new_empty((2, dynamic_size()), dtype=torch.int64)


def _results(x: Tensor, y: Tensor, shape: Sequence[int], int32: bool) -> tuple[Tensor, Tensor]:
    """Return an index and distances."""
    narrow = x.dtype in _NARROW and y.dtype in _NARROW
    return (
        x.new_empty(shape, dtype=torch.int32 if int32 else torch.int64),
        x.new_empty(shape, dtype=torch.float32 if narrow else torch.float64),
    )


def _fake_padded(x: Tensor, y: Tensor, k: int, int32: bool) -> tuple[Tensor, Tensor]:
    return _results(x, y, (size(y, 0), torch.sym_max(k, 0)), int32)


knn = define("knn", _fake_edges)
knn_graph = define("knn_graph", _fake_edges)
radius = define("radius", _fake_edges)
radius_graph = define("radius_graph", _fake_edges)
nearest = define("nearest", lambda x: x.new_empty(size(x, 0), dtype=torch.int64), capturable=False)
knn_padded = define("knn_padded", _fake_padded)
radius_padded = define("radius_padded", _fake_padded)
ball_query = define("ball_query", _fake_padded, capturable=False)
search_by_offset = define("search_by_offset", _fake_padded)


def _fake_rows(x: Tensor, y: Tensor, k: int, int32: bool) -> tuple[Tensor, Tensor]:
    index, distance = _results(x, y, (*y.shape[:-1], torch.sym_max(k, 0)), int32)
    return distance, index


def _fake_nearest_points(x: Tensor, y: Tensor, int32: bool) -> tuple[Tensor, ...]:
    (index_x, distance_x), (index_y, distance_y) = (
        _results(x, y, cloud.shape[:2], int32) for cloud in (x, y)
    )
    return distance_x, distance_y, index_x, index_y


def _knn_backward(
    names: str,
    grad_distance: Tensor,
    x: Tensor,
    y: Tensor,
    index: Tensor,
    norm: int,
    needs: dict[str, bool],
) -> dict[str, Tensor]:
    """Only for dense batches whose empty slots hold -1."""
    grad_x, grad_y = point_distances_backward(
        names, grad_distance, x, y, index, norm, grad_x=needs["x"], grad_y=needs["y"]
    )
    return {"x": grad_x, "y": grad_y}


def _radius_backward(
    names: str, grad_distance: Tensor, x: Tensor, y: Tensor, index: Tensor, needs: dict[str, bool]
) -> dict[str, Tensor]:
    return _knn_backward(names, grad_distance, x, y, index, 2, needs)


def _nearest_points_backward(
    names: str,
    grad_distance_x: Tensor | None,
    grad_distance_y: Tensor | None,
    x: Tensor,
    y: Tensor,
    index_x: Tensor,
    index_y: Tensor,
    norm: int,
    needs: dict[str, bool],
) -> dict[str, Tensor]:
    grads: dict[str, Tensor] = {}
    if grad_distance_y is not None:
        grads = _knn_backward(names, grad_distance_y, x, y, index_y, norm, needs)
    if grad_distance_x is not None:
        wanted = {"x": needs["y"], "y": needs["x"]}
        swapped = _knn_backward(names, grad_distance_x, y, x, index_x, norm, wanted)
        for name, grad in (("x", swapped["y"]), ("y", swapped["x"])):
            grads[name] = grad if grads.get(name) is None else grads[name] + grad
    return grads


knn_points = define("knn_points", _fake_rows, Derivatives(_knn_backward))
radius_points = define(
    "radius_points", _fake_rows, Derivatives(_radius_backward), optional_results=True
)
nearest_points = define(
    "nearest_points", _fake_nearest_points, Derivatives(_nearest_points_backward)
)
point_distances_backward = define(
    "point_distances_backward",
    lambda x, y: like(x, y),
    NO_SECOND_DERIVATIVE,
    optional_results=True,
)
cylinder_query = define("cylinder_query", lambda x, y, k, int32: _fake_rows(x, y, k, int32)[1])
shell_points = define("shell_points", lambda x, y, k, int32: _fake_rows(x, y, k, int32)[1])
