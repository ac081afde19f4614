"""The Chamfer loss, with its weights, normals and reductions."""

from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._ops.grouping.operators import gather_rows
from sureops._ops.neighbors.operators import knn_points, nearest_points
from sureops.compat._arguments import check_rank, check_sizes

__all__ = ["chamfer_distance"]

_FUNCTION = "chamfer_distance"


def _unpack(name: str, cloud: Any, lengths: Any, normals: Any) -> tuple[Tensor, Any, Any]:
    """A `Pointclouds` brings its own lengths and normals."""
    if hasattr(cloud, "points_padded"):
        return cloud.points_padded(), cloud.num_points_per_cloud(), cloud.normals_padded()
    clouds, points, _ = check_rank(_FUNCTION, name, cloud, 3).shape
    if normals is not None:
        width = check_rank(_FUNCTION, f"{name}_normals", normals, 3).shape[2]
        check_sizes(_FUNCTION, f"{name}_normals", normals, clouds=clouds, points=points, d=width)
    return cloud, lengths, normals


def _check_reductions(batch: str | None, point: str | None, has_normals: bool) -> None:
    if batch not in ("mean", "sum", None):
        raise refusal(_FUNCTION, f"batch_reduction is {batch!r}; expected 'mean', 'sum' or None")
    if point not in ("mean", "sum", "max", None):
        raise refusal(
            _FUNCTION, f"point_reduction is {point!r}; expected 'mean', 'sum', 'max' or None"
        )
    if point is None and batch is not None:
        raise refusal(_FUNCTION, "point_reduction is None, so batch_reduction must be None too")
    if point == "max" and has_normals:
        raise refusal(_FUNCTION, "point_reduction is 'max', so there can be no normals")


def _normal_terms(own: Tensor, other: Tensor, nearest: Tensor, abs_cosine: bool) -> Tensor:
    """Return 1 - cos with the nearest point's normal, and 0 for padding."""
    is_padding = nearest < 0
    own = own.masked_fill(is_padding[..., None], 0)
    cosine = torch.cosine_similarity(own, gather_rows(_FUNCTION, other, nearest), 2, 1e-6)
    return (1 - (cosine.abs() if abs_cosine else cosine)).masked_fill(is_padding, 0)


def _reduce_points(terms: Tensor, lengths: Any, weights: Tensor | None, how: str | None) -> Tensor:
    if weights is not None:
        terms = terms * weights[:, None]
    if how is None:
        return terms
    if how == "max" and terms.shape[1]:
        return terms.max(1).values
    if how != "mean":
        return terms.sum(1)
    return terms.sum(1) / (
        max(terms.shape[1], 1) if lengths is None else lengths.to(terms.device).clamp(min=1)
    )


def _combine(parts: list[Tensor], weights: Tensor | None, batch: Any, point: Any) -> Any:
    """Join the directions, and reduce the batch."""
    if point is None:
        return tuple(parts) if parts[1:] else parts[0]
    loss = parts[0]
    if parts[1:]:
        loss = torch.maximum(loss, parts[1]) if point == "max" else loss + parts[1]
    if batch != "mean":
        return loss if batch is None else loss.sum()
    if weights is None:
        return loss.sum() / max(loss.shape[0], 1)
    total = weights.sum()
    return loss.sum() / total.masked_fill(total == 0, 1)


def chamfer_distance(
    x: Any,
    y: Any,
    x_lengths: Tensor | None = None,
    y_lengths: Tensor | None = None,
    x_normals: Tensor | None = None,
    y_normals: Tensor | None = None,
    weights: Tensor | None = None,
    batch_reduction: str | None = "mean",
    point_reduction: str | None = "mean",
    norm: int = 2,
    single_directional: bool = False,
    abs_cosine: bool = True,
) -> tuple[Any, Any]:
    """Return the loss of the points, and that of the normals or None."""
    x, x_lengths, x_normals = _unpack("x", x, x_lengths, x_normals)
    y, y_lengths, y_normals = _unpack("y", y, y_lengths, y_normals)
    has_normals = x_normals is not None and y_normals is not None
    _check_reductions(batch_reduction, point_reduction, has_normals)
    if (
        weights is not None
        and (check_sizes(_FUNCTION, "weights", weights, clouds=x.shape[0]) < 0).any()
    ):
        raise refusal(_FUNCTION, f"weights holds {float(weights.min())}; none may be negative")

    if single_directional:
        names = f"{_FUNCTION} x=y y=x lengths_x=y_lengths lengths_y=x_lengths"
        distance, index = knn_points(names, y, x, y_lengths, x_lengths, 1, norm, "none", 0.0)
        distances, nearest = [distance[..., 0]], [index[..., 0]]
    else:
        names = f"{_FUNCTION} lengths_x=x_lengths lengths_y=y_lengths"
        found = nearest_points(names, x, y, x_lengths, y_lengths, norm, allow_empty=True)
        distances, nearest = list(found[:2]), list(found[2:])

    def reduced(terms: list[Tensor]) -> Any:
        pairs = zip(terms, (x_lengths, y_lengths), strict=False)
        parts = [_reduce_points(*pair, weights, point_reduction) for pair in pairs]
        return _combine(parts, weights, batch_reduction, point_reduction)

    if x_normals is None or y_normals is None:
        return reduced(distances), None
    directions = zip((x_normals, y_normals), (y_normals, x_normals), nearest, strict=False)
    return reduced(distances), reduced([_normal_terms(*each, abs_cosine) for each in directions])
