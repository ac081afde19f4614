"""The PointNet++ kernels that several extensions spell in their own ways.

`function` is the caller's name, for messages. No result has a gradient.
"""

from math import inf
from typing import Any

from torch import Tensor

from sureops._ops.backend import detached
from sureops._ops.grouping.operators.points import gather_points_backward
from sureops._ops.neighbors.operators import knn_points, radius_points
from sureops._ops.sampling.operators import fps_points
from sureops.compat._arguments import check_clouds, check_integer

GATHER_NAMES = "features=points index=idx grad=grad_out points=n"


def sample(function: str, name: str, xyz: Any, count: Any, *, skip_origin: bool) -> Tensor:
    """`name` is what the caller calls `xyz`."""
    idx: Tensor = fps_points(
        f"{function} points={name} count=npoint",
        check_clouds(function, name, xyz),
        count=[check_integer(function, "the number of samples", count, 0)],
        repeat=True,
        skip_origin=skip_origin,
        int32=True,
    )
    return idx


def ball(function: str, new_xyz: Any, xyz: Any, radius: float, nsample: int) -> Tensor:
    idx: Tensor = radius_points(
        f"{function} x=xyz y=new_xyz r=radius k=nsample",
        check_clouds(function, "xyz", xyz),
        check_clouds(function, "new_xyz", new_xyz),
        k=nsample,
        r=radius,
        fill="repeat",
        int32=True,
        distance=False,
    )[1]
    return idx


def three_nearest(function: str, unknown: Any, known: Any) -> tuple[Tensor, Tensor]:
    """Return the squared distances and the indices."""
    dist2, idx = knn_points(
        f"{function} x=known y=unknown",
        check_clouds(function, "known", known),
        check_clouds(function, "unknown", unknown),
        k=3,
        norm=2,
        fill="start",
        padding=inf,
        int32=True,
    )
    return dist2, idx


def gather_gradient(function: str, grad_out: Any, idx: Any, weight: Any, n: int) -> Tensor:
    grad: Tensor = gather_points_backward(
        f"{function} {GATHER_NAMES}", detached(grad_out), idx, detached(weight), n, widen=True
    )
    return grad
