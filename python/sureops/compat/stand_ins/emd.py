"""MSN's auction for the Earth Mover's distance. Its caller records the graph."""

from typing import Any

from torch import Tensor

from sureops._ops.backend import detached
from sureops._ops.matching.operators import auction_match
from sureops._ops.neighbors.operators import point_distances_backward
from sureops.compat._arguments import check_clouds, widened
from sureops.compat._out_parameters import deliver

__all__ = ["backward", "forward"]


def forward(xyz1: Tensor, xyz2: Tensor, dist: Tensor, assignment: Tensor, *others: Any) -> int:
    """`others` are ten scratch tensors, which are not used, and then `eps` and `iters`."""
    function = "emd.forward"
    if len(others) != 12:
        raise TypeError(f"{function} takes 16 arguments, not {4 + len(others)}")
    distance, partners = auction_match(
        f"{function} x=xyz1 y=xyz2 iterations=iters",
        check_clouds(function, "xyz1", xyz1),
        check_clouds(function, "xyz2", xyz2),
        eps=others[-2],
        iterations=others[-1],
        int32=True,
    )
    deliver(function, dist=(dist, distance), assignment=(assignment, partners))
    return 1


def backward(
    xyz1: Tensor, xyz2: Tensor, gradxyz: Tensor, graddist: Tensor, assignment: Tensor
) -> int:
    """Add the gradient of `xyz1` to `gradxyz`."""
    function = "emd.backward"
    x, y = widened(check_clouds(function, "xyz1", xyz1), check_clouds(function, "xyz2", xyz2))
    names = f"{function} x=xyz2 y=xyz1 index=assignment grad=graddist"
    _, grad = point_distances_backward(names, detached(graddist), y, x, assignment, 2, grad_x=False)
    deliver(function, ["gradxyz"], gradxyz=(gradxyz, grad))
    return 1
