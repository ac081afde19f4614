"""PointNet++ and the Chamfer distance. `temp` is scratch memory, which is not used."""

from math import inf
from typing import Any

import torch
from torch import Tensor

from sureops._ops.grouping.operators import points as rows
from sureops._ops.neighbors.operators import knn_points, radius_points, shell_points
from sureops._ops.sampling.operators import fps_distances
from sureops._torch.exporters import overwrite
from sureops._torch.modes import is_eager
from sureops.compat import _chamfer, _pointnet2
from sureops.compat._arguments import check_axes, check_coordinates, check_integer, check_sizes

from ._results import check_result, compute, store

__all__ = [
    "ball_query_forward",
    "chamfer_distance_backward",
    "chamfer_distance_forward",
    "furthest_point_sampling_forward",
    "furthest_point_sampling_with_dist_forward",
    "gather_points_backward",
    "gather_points_forward",
    "group_points_backward",
    "group_points_forward",
    "knn_forward",
    "stack_ball_query_forward",
    "stack_group_points_backward",
    "stack_group_points_forward",
    "three_interpolate_backward",
    "three_interpolate_forward",
    "three_nn_forward",
]

_GATHER = "index=idx grad=grad_out"
_STACKED = f"{_GATHER} lengths=features_batch_cnt index_lengths=idx_batch_cnt"
_NO_NEIGHBOUR = 1e10


def _check_samples(names: str, idx: Any, like: Tensor, b: int, m: int) -> Tensor:
    return check_result(names, "idx", idx, (b, check_integer(names, "m", m, 0)), like, torch.int32)


def furthest_point_sampling_forward(
    xyz: Tensor, temp: Tensor, idx: Tensor, b: int, n: int, m: int
) -> None:
    names = "furthest_point_sampling_forward"
    xyz = check_sizes(names, "xyz", xyz, b=b, n=n, d=3)
    idx = _check_samples(names, idx, xyz, b, m)
    overwrite(idx, _pointnet2.sample(names, "xyz", xyz, m, skip_origin=False))


def furthest_point_sampling_with_dist_forward(
    distances: Tensor, temp: Tensor, idx: Tensor, b: int, n: int, m: int
) -> None:
    names = "furthest_point_sampling_with_dist_forward count=m"
    distances = check_sizes(names, "distances", distances, b=b, n=n, N=n)
    compute(fps_distances, names, distances, m, True, out=("idx", idx))


def ball_query_forward(
    centres: Tensor,
    xyz: Tensor,
    idx: Tensor,
    b: int,
    n: int,
    m: int,
    min_radius: float,
    max_radius: float,
    nsample: int,
) -> None:
    names = "ball_query_forward x=xyz y=centres k=nsample"
    xyz = check_sizes(names, "xyz", xyz, b=b, n=n, d=3)
    centres = check_sizes(names, "centres", centres, b=b, m=m, d=3)
    arguments = xyz, centres, nsample, min_radius, max_radius, "repeat", True
    compute(shell_points, names, *arguments, index=("idx", idx))


def _float32_or(target: Any, points: Tensor) -> Tensor:
    """Some of mmcv's wrappers make float32 results whatever the points are. Return the model."""
    return target if isinstance(target, Tensor) and target.dtype == torch.float32 else points


def _search(names: str, x: Tensor, y: Tensor, k: int, padding: float, dist2: Any, idx: Any) -> None:
    check_result(names, "idx", idx, (*y.shape[:2], k), y, torch.int32)
    distances, index = knn_points(
        names, x, y, k=k, norm=2, fill="start", padding=padding, int32=True
    )
    store(names, _float32_or(dist2, y), dist2=(dist2, distances), idx=(idx, index))


def knn_forward(
    xyz: Tensor, centres: Tensor, idx: Tensor, dist2: Tensor, b: int, n: int, m: int, nsample: int
) -> None:
    """Points may have any width, since DGCNN searches among features."""
    names = "knn_forward x=xyz y=centres k=nsample"
    check_axes(names, "xyz", xyz, "b", "n", "d")
    xyz = check_sizes(names, "xyz", xyz, b=b, n=n, d=xyz.shape[2])
    centres = check_sizes(names, "centres", centres, b=b, m=m, d=xyz.shape[2])
    _search(names, xyz, centres, nsample, _NO_NEIGHBOUR, dist2, idx)


def three_nn_forward(
    targets: Tensor, sources: Tensor, dist2: Tensor, idx: Tensor, b: int, n: int, m: int
) -> None:
    names = "three_nn_forward x=sources y=targets"
    targets = check_sizes(names, "targets", targets, b=b, n=n, d=3)
    sources = check_sizes(names, "sources", sources, b=b, m=m, d=3)
    _search(names, sources, targets, 3, inf, dist2, idx)


def _gather(names: str, features: Tensor, idx: Tensor, weight: Tensor | None, out: Tensor) -> None:
    if weight is None or weight.dtype == features.dtype:
        compute(rows.gather_points, names, features, idx, weight, False, out=("out", out))
    else:  # As under autocast, where the weights stay in float32.
        store(names, features, out=(out, rows.gather_points(names, features, idx, weight, True)))


def _spread(
    names: str, grad_out: Tensor, idx: Tensor, weight: Tensor | None, points: int, grad: Tensor
) -> None:
    if weight is None or weight.dtype == grad_out.dtype:
        compute(
            rows.gather_points_backward,
            names,
            grad_out,
            idx,
            weight,
            points,
            False,
            grad_features=("grad", grad),
        )
    else:
        store(
            names,
            grad_out,
            grad=(grad, rows.gather_points_backward(names, grad_out, idx, weight, points, True)),
        )


def gather_points_forward(
    features: Tensor, idx: Tensor, out: Tensor, b: int, c: int, n: int, npoints: int
) -> None:
    names = f"gather_points_forward {_GATHER}"
    features = check_sizes(names, "features", features, b=b, c=c, n=n)
    _gather(names, features, check_sizes(names, "idx", idx, b=b, npoints=npoints), None, out)


def gather_points_backward(
    grad_out: Tensor, idx: Tensor, grad: Tensor, b: int, c: int, n: int, npoints: int
) -> None:
    names = f"gather_points_backward {_GATHER} points=n"
    grad_out = check_sizes(names, "grad_out", grad_out, b=b, c=c, npoints=npoints)
    _spread(names, grad_out, idx, None, n, grad)


def group_points_forward(
    features: Tensor, idx: Tensor, out: Tensor, b: int, c: int, n: int, npoints: int, nsample: int
) -> None:
    names = f"group_points_forward {_GATHER}"
    features = check_sizes(names, "features", features, b=b, c=c, n=n)
    idx = check_sizes(names, "idx", idx, b=b, npoints=npoints, nsample=nsample)
    _gather(names, features, idx, None, out)


def group_points_backward(
    grad_out: Tensor, idx: Tensor, grad: Tensor, b: int, c: int, n: int, npoints: int, nsample: int
) -> None:
    names = f"group_points_backward {_GATHER} points=n"
    grad_out = check_sizes(names, "grad_out", grad_out, b=b, c=c, npoints=npoints, nsample=nsample)
    _spread(names, grad_out, idx, None, n, grad)


def three_interpolate_forward(
    features: Tensor, idx: Tensor, weight: Tensor, out: Tensor, b: int, c: int, m: int, n: int
) -> None:
    """From `m` points to `n`."""
    names = f"three_interpolate_forward {_GATHER}"
    features = check_sizes(names, "features", features, b=b, c=c, m=m)
    _gather(names, features, idx, check_sizes(names, "weight", weight, b=b, n=n, k=3), out)


def three_interpolate_backward(
    grad_out: Tensor, idx: Tensor, weight: Tensor, grad: Tensor, b: int, c: int, n: int, m: int
) -> None:
    names = f"three_interpolate_backward {_GATHER} points=m"
    grad_out = check_sizes(names, "grad_out", grad_out, b=b, c=c, n=n)
    _spread(names, grad_out, idx, check_sizes(names, "weight", weight, b=b, n=n, k=3), m, grad)


def stack_ball_query_forward(
    centres: Tensor,
    centres_batch_cnt: Tensor,
    xyz: Tensor,
    xyz_batch_cnt: Tensor,
    idx: Tensor,
    max_radius: float,
    nsample: int,
) -> None:
    """For clouds that follow each other. An empty ball is [-1, 0, 0, ...]."""
    names = (
        "stack_ball_query_forward x=xyz y=centres lengths_x=xyz_batch_cnt "
        "lengths_y=centres_batch_cnt r=max_radius k=nsample"
    )
    xyz, centres = (
        check_coordinates(names, "xyz", xyz),
        check_coordinates(names, "centres", centres),
    )
    clouds = xyz.detach(), centres.detach(), xyz_batch_cnt, centres_batch_cnt
    _, found = radius_points(
        names, *clouds, nsample, max_radius, "mark", int32=True, distance=False
    )
    store(names, xyz, idx=(idx, found))


def _beyond_cloud(names: str, idx: Tensor, lengths: Any, index_lengths: Any, b: int) -> Tensor:
    """Return which indices are past the end of their cloud. As in mmcv, those read zeros."""
    lengths = check_sizes(names, "features_batch_cnt", lengths, b=b).to(idx.device)
    ends = check_sizes(names, "idx_batch_cnt", index_lengths, b=b).to(idx.device).cumsum(0)
    # Each row's cloud is the number of ends up to it. ONNX has no searchsorted.
    count = idx.shape[0]
    marks = ends.new_zeros(count + 1).scatter_add(0, ends.clamp(0, count), torch.ones_like(ends))
    clouds = marks.cumsum(0)[:count]
    return idx >= torch.nn.functional.pad(lengths, (0, 1))[clouds, None]


def stack_group_points_forward(
    features: Tensor,
    features_batch_cnt: Tensor,
    idx: Tensor,
    idx_batch_cnt: Tensor,
    out: Tensor,
    b: int,
    c: int,
    m: int,
    nsample: int,
) -> None:
    names = f"stack_group_points_forward {_STACKED}"
    check_axes(names, "features", features, "n", check_integer(names, "c", c, 0))
    idx = check_sizes(names, "idx", idx, m=m, nsample=nsample)
    out = check_result(names, "out", out, (m, c, nsample), features)
    lengths = features_batch_cnt, idx_batch_cnt
    is_padding = _beyond_cloud(names, idx, *lengths, b)
    arguments = features, idx.masked_fill(is_padding, 0), *lengths, False
    if is_eager((out,)):
        compute(rows.gather_rows, names, *arguments, out=("out", out.mT))
        out.masked_fill_(is_padding[:, None], 0)
    else:  # The older ONNX exporter loses a write to a view.
        found = rows.gather_rows(names, *arguments).transpose(1, 2)
        store(names, features, out=(out, found.masked_fill(is_padding[:, None], 0)))


def stack_group_points_backward(
    grad_out: Tensor,
    idx: Tensor,
    idx_batch_cnt: Tensor,
    features_batch_cnt: Tensor,
    grad: Tensor,
    b: int,
    c: int,
    m: int,
    n: int,
    nsample: int,
) -> None:
    names = f"stack_group_points_backward {_STACKED} points=n"
    grad_out = check_sizes(names, "grad_out", grad_out, m=m, c=c, nsample=nsample)
    idx = check_sizes(names, "idx", idx, m=m, nsample=nsample)
    lengths = features_batch_cnt, idx_batch_cnt
    is_padding = _beyond_cloud(names, idx, *lengths, b)
    grads = grad_out.masked_fill(is_padding[:, None], 0).mT
    arguments = grads, idx.masked_fill(is_padding, 0), *lengths, n, False
    compute(rows.gather_rows_backward, names, *arguments, grad_features=("grad", grad))


def chamfer_distance_forward(
    xyz1: Tensor, xyz2: Tensor, dist1: Tensor, dist2: Tensor, idx1: Tensor, idx2: Tensor
) -> None:
    """mmcv's points have two coordinates."""
    names = "chamfer_distance_forward"
    found = _chamfer.nearest(names, 2, xyz1, xyz2)
    targets = {"dist1": dist1, "dist2": dist2, "idx1": idx1, "idx2": idx2}
    pairs = dict(zip(targets, zip(targets.values(), found, strict=True), strict=True))
    store(names, _float32_or(dist1, xyz1), **pairs)


def chamfer_distance_backward(
    xyz1: Tensor,
    xyz2: Tensor,
    idx1: Tensor,
    idx2: Tensor,
    grad_dist1: Tensor,
    grad_dist2: Tensor,
    grad_xyz1: Tensor,
    grad_xyz2: Tensor,
) -> None:
    names = "chamfer_distance_backward"
    grad1, grad2 = _chamfer.gradients(names, 2, xyz1, xyz2, idx1, idx2, grad_dist1, grad_dist2)
    store(
        names,
        _float32_or(grad_xyz1, xyz1),
        grad_xyz1=(grad_xyz1, grad1),
        grad_xyz2=(grad_xyz2, grad2),
    )
