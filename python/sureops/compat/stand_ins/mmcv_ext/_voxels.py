"""Hard and dynamic voxels, and the scatter of points to the latter."""

from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._ops.voxels import operators
from sureops.compat._arguments import check_axes, check_integer, check_tensor
from sureops.compat._out_parameters import fill_front

from ._results import check_result, compute

__all__ = [
    "dynamic_point_to_voxel_backward",
    "dynamic_point_to_voxel_forward",
    "dynamic_voxelize_forward",
    "hard_voxelize_forward",
]

_SCATTER = "features=feats cells=coors reduce=reduce_type ids=point_to_voxel"


def _grid(names: str, voxel_size: Tensor, coors_range: Tensor, NDim: Any) -> tuple[Any, Any]:
    if NDim != 3:
        raise refusal(names, f"NDim is {NDim!r}; expected 3")
    check_axes(names, "voxel_size", voxel_size, 3)
    check_axes(names, "coors_range", coors_range, 6)
    return voxel_size.tolist(), coors_range.tolist()


def dynamic_voxelize_forward(
    points: Tensor, voxel_size: Tensor, coors_range: Tensor, coors: Tensor, NDim: int = 3
) -> None:
    names = "dynamic_voxelize_forward point_range=coors_range"
    grid = _grid(names, voxel_size, coors_range, NDim)
    compute(operators.voxel_cells, names, points, *grid, cells=("coors", coors))


def hard_voxelize_forward(
    points: Tensor,
    voxel_size: Tensor,
    coors_range: Tensor,
    voxels: Tensor,
    coors: Tensor,
    num_points_per_voxel: Tensor,
    voxel_num: Tensor,
    max_points: int,
    max_voxels: int,
    NDim: int = 3,
    deterministic: bool = True,
) -> None:
    """Fill the first `voxel_num` rows of the three tensors. The result is always deterministic."""
    names = "hard_voxelize_forward point_range=coors_range"
    grid = _grid(names, voxel_size, coors_range, NDim)
    check_axes(names, "points", points, "n", "columns")
    rows = check_integer(names, "max_voxels", max_voxels, 1)
    shape = rows, check_integer(names, "max_points", max_points, 1), points.shape[1]
    targets = (
        check_result(names, "voxels", voxels, shape, points),
        check_result(names, "coors", coors, (rows, 3), points, torch.int32),
        check_result(
            names, "num_points_per_voxel", num_points_per_voxel, [rows], points, torch.int32
        ),
    )
    voxel_num = check_result(names, "voxel_num", voxel_num, (), voxel_num, torch.int64)
    *found, _ = operators.voxelize(names, points, *grid, max_points, max_voxels, False)
    fill_front(*zip(targets, found, strict=True))
    voxel_num.fill_(found[0].shape[0])


def dynamic_point_to_voxel_forward(feats: Tensor, coors: Tensor, reduce_type: str) -> list[Tensor]:
    """Return [reduced, voxel_coors, point_to_voxel, counts]."""
    names = f"dynamic_point_to_voxel_forward {_SCATTER}"
    feats = check_tensor(names, "feats", feats).detach()
    return list(operators.scatter_voxels(names, feats, coors, reduce_type))


def dynamic_point_to_voxel_backward(
    grad_feats: Tensor,
    grad_reduced: Tensor,
    feats: Tensor,
    reduced: Tensor,
    point_to_voxel: Tensor,
    counts: Tensor,
    reduce_type: str,
) -> None:
    names = f"dynamic_point_to_voxel_backward {_SCATTER}"
    check_axes(names, "grad_reduced", grad_reduced, "voxels", "channels")
    check_axes(names, "reduced", reduced, *grad_reduced.shape)
    check_axes(names, "counts", counts, grad_reduced.shape[0])
    check_axes(names, "feats", feats, "points", grad_reduced.shape[1])
    check_axes(names, "point_to_voxel", point_to_voxel, feats.shape[0])
    arguments = grad_reduced, feats, reduced, point_to_voxel, reduce_type
    compute(
        operators.scatter_voxels_backward,
        names,
        *arguments,
        grad_features=("grad_feats", grad_feats),
    )
