"""`pointnet2._ext` and `pointnet2_ops._ext`. Their callers record the graph."""

from torch import Tensor

from sureops._ops.backend import detached
from sureops._ops.grouping import operators as grouping
from sureops._ops.neighbors import operators as neighbors
from sureops.compat import _pointnet2
from sureops.compat._arguments import check_clouds, check_rank

__all__ = [
    "ball_query",
    "cylinder_query",
    "furthest_point_sampling",
    "gather_points",
    "gather_points_grad",
    "group_points",
    "group_points_grad",
    "three_interpolate",
    "three_interpolate_grad",
    "three_nn",
]


def furthest_point_sampling(points: Tensor, nsamples: int) -> Tensor:
    return _pointnet2.sample(
        "furthest_point_sampling", "points", points, nsamples, skip_origin=True
    )


def _gather(function: str, points: Tensor, idx: Tensor, weight: Tensor | None = None) -> Tensor:
    names = f"{function} {_pointnet2.GATHER_NAMES}"
    out: Tensor = grouping.gather_points(names, detached(points), idx, detached(weight), widen=True)
    return out


def gather_points(points: Tensor, idx: Tensor) -> Tensor:
    return _gather("gather_points", points, check_rank("gather_points", "idx", idx, 2))


def gather_points_grad(grad_out: Tensor, idx: Tensor, n: int) -> Tensor:
    return _pointnet2.gather_gradient("gather_points_grad", grad_out, idx, None, n)


def group_points(points: Tensor, idx: Tensor) -> Tensor:
    return _gather("group_points", points, check_rank("group_points", "idx", idx, 3))


def group_points_grad(grad_out: Tensor, idx: Tensor, n: int) -> Tensor:
    return _pointnet2.gather_gradient("group_points_grad", grad_out, idx, None, n)


def three_interpolate(points: Tensor, idx: Tensor, weight: Tensor) -> Tensor:
    function = "three_interpolate"
    return _gather(function, points, idx, check_rank(function, "weight", weight, 3))


def three_interpolate_grad(grad_out: Tensor, idx: Tensor, weight: Tensor, n: int) -> Tensor:
    function = "three_interpolate_grad"
    check_rank(function, "weight", weight, 3)
    return _pointnet2.gather_gradient(function, grad_out, idx, weight, n)


def three_nn(unknown: Tensor, known: Tensor) -> list[Tensor]:
    """Return the squared distances and the indices."""
    return list(_pointnet2.three_nearest("three_nn", unknown, known))


def ball_query(new_xyz: Tensor, xyz: Tensor, radius: float, nsample: int) -> Tensor:
    return _pointnet2.ball("ball_query", new_xyz, xyz, radius, nsample)


def cylinder_query(
    new_xyz: Tensor, xyz: Tensor, rot: Tensor, radius: float, hmin: float, hmax: float, nsample: int
) -> Tensor:
    function = "cylinder_query"
    idx: Tensor = neighbors.cylinder_query(
        f"{function} x=xyz y=new_xyz rotation=rot r=radius low=hmin high=hmax k=nsample",
        check_clouds(function, "xyz", xyz),
        check_clouds(function, "new_xyz", new_xyz),
        detached(rot),
        k=nsample,
        r=radius,
        low=hmin,
        high=hmax,
        fill="repeat",
        int32=True,
    )
    return idx
