"""The Chamfer kernels that `chamfer` and `chamfer_3D` share. No result has a gradient."""

from typing import Any

from torch import Tensor

from sureops._ops.backend import detached
from sureops._ops.neighbors.operators import nearest_points, point_distances_backward
from sureops.compat._arguments import check_clouds, widened
from sureops.compat._out_parameters import deliver


def nearest(function: str, width: int, xyz1: Any, xyz2: Any) -> list[Tensor]:
    """Return [dist1, dist2, idx1, idx2]."""
    x, y = check_clouds(function, "xyz1", xyz1, width), check_clouds(function, "xyz2", xyz2, width)
    return list(nearest_points(f"{function} x=xyz1 y=xyz2", x, y, norm=2, int32=True))


def gradients(
    function: str, width: int, xyz1: Any, xyz2: Any, idx1: Any, idx2: Any, g1: Any, g2: Any
) -> list[Tensor]:
    """Return the gradients of both clouds."""
    x, y = widened(
        check_clouds(function, "xyz1", xyz1, width), check_clouds(function, "xyz2", xyz2, width)
    )
    names = f"{function} x=xyz2 y=xyz1 index=idx1 grad=grad_dist1"
    grad2, grad1 = point_distances_backward(names, detached(g1), y, x, idx1, 2)
    names = f"{function} x=xyz1 y=xyz2 index=idx2 grad=grad_dist2"
    more1, more2 = point_distances_backward(names, detached(g2), x, y, idx2, 2)
    return [grad1.add_(more1), grad2.add_(more2)]


def nearest_into(function: str, width: int, xyz1: Any, xyz2: Any, *targets: Any) -> int:
    pairs = zip(targets, nearest(function, width, xyz1, xyz2), strict=True)
    deliver(function, **dict(zip(("dist1", "dist2", "idx1", "idx2"), pairs, strict=True)))
    return 1


def add_gradients(
    function: str,
    width: int,
    xyz1: Any,
    xyz2: Any,
    gradxyz1: Any,
    gradxyz2: Any,
    g1: Any,
    g2: Any,
    idx1: Any,
    idx2: Any,
) -> int:
    grad1, grad2 = gradients(function, width, xyz1, xyz2, idx1, idx2, g1, g2)
    targets = {"gradxyz1": (gradxyz1, grad1), "gradxyz2": (gradxyz2, grad2)}
    deliver(function, targets, **targets)
    return 1
