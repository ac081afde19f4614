"""PyTorchEMD's approximate matching. Its caller records the graph."""

from torch import Tensor

from sureops._ops.backend import detached
from sureops._ops.matching.operators import approximate_match, match_cost, match_cost_backward
from sureops.compat._arguments import check_clouds, widened

__all__ = ["approxmatch_forward", "matchcost_backward", "matchcost_forward"]

_NAMES = "x=xyz1 y=xyz2 grad=grad_cost"


def _clouds(function: str, xyz1: Tensor, xyz2: Tensor) -> list[Tensor]:
    return widened(check_clouds(function, "xyz1", xyz1), check_clouds(function, "xyz2", xyz2))


def approxmatch_forward(xyz1: Tensor, xyz2: Tensor) -> Tensor:
    function = "emd_cuda.approxmatch_forward"
    match: Tensor = approximate_match(f"{function} {_NAMES}", *_clouds(function, xyz1, xyz2))
    return match


def matchcost_forward(xyz1: Tensor, xyz2: Tensor, match: Tensor) -> Tensor:
    function = "emd_cuda.matchcost_forward"
    clouds = _clouds(function, xyz1, xyz2)
    cost: Tensor = match_cost(f"{function} {_NAMES}", *clouds, detached(match))
    return cost


def matchcost_backward(
    grad_cost: Tensor, xyz1: Tensor, xyz2: Tensor, match: Tensor
) -> list[Tensor]:
    function = "emd_cuda.matchcost_backward"
    tensors = detached(grad_cost), *_clouds(function, xyz1, xyz2), detached(match)
    return list(match_cost_backward(f"{function} {_NAMES}", *tensors))
