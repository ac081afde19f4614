"""What the box extensions of OpenPCDet and mmcv share."""

from typing import Any

from torch import Tensor

from sureops._errors import refusal
from sureops._ops.boxes3d.operators import roiaware_pool3d
from sureops.compat._arguments import check_axes, choose
from sureops.compat._out_parameters import SKIP, compute_into

# How far outside a box's sides OpenPCDet counts a point as inside.
MARGIN = 1e-5
LEAST_UNION = 1e-8


def pool_reduction(names: str, pool_method: Any) -> str:
    return choose(names, "pool_method", pool_method, ("max", "mean"))


def points_per_cell(names: str, lists: Tensor) -> int:
    """Return how many points RoI-aware pooling can list. A cell's first slot holds their count."""
    check_axes(names, "pts_idx_of_voxels", lists, "N", "X", "Y", "Z", "L")
    if lists.shape[4] < 1:
        raise refusal(names, "pts_idx_of_voxels has 0 slots for each cell; it needs at least 1")
    return lists.shape[4] - 1


def pool_cells(
    names: str,
    inputs: tuple[Tensor, Tensor, Tensor],
    margin: float,
    pool_method: Any,
    pooled: Tensor,
    argmax: Tensor,
    lists: Tensor,
) -> None:
    """RoI-aware pooling of (points, features, boxes). A mean leaves `argmax` as it is."""
    reduce = pool_reduction(names, pool_method)
    settings = list(pooled.shape[1:4]), points_per_cell(names, lists), margin, reduce
    winners = argmax if reduce == "max" else SKIP
    results = {"pooled": pooled, "argmax": winners, "lists": lists}
    compute_into(roiaware_pool3d, names, *inputs, *settings, converts=True, **results)
