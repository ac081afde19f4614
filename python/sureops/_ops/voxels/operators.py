"""include/sureops/voxels.h as PyTorch operators."""

import torch
from torch import Tensor

from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import dynamic_size, size, working_dtype
from sureops._torch.operator import define


def _fake_cells(points: Tensor, voxel_size: list[float]) -> Tensor:
    return points.new_empty(size(points, 0), len(voxel_size), dtype=torch.int32)


def _fake_voxels(points: Tensor, voxel_size: list[float], max_points: int) -> tuple[Tensor, ...]:
    count, real = dynamic_size(), working_dtype(points)
    return (
        points.new_empty(count, max_points, size(points, 1), dtype=real),
        points.new_empty(count, len(voxel_size), dtype=torch.int32),
        points.new_empty(count, dtype=torch.int32),
        points.new_empty(size(points, 0), dtype=torch.int64),
    )


voxel_cells = define("voxel_cells", _fake_cells)
voxelize = define("voxelize", _fake_voxels)


def _fake_scatter(features: Tensor, cells: Tensor) -> tuple[Tensor, ...]:
    count = dynamic_size()
    return (
        features.new_empty(count, size(features, 1)),
        cells.new_empty(count, size(cells, 1)),
        cells.new_empty(size(cells, 0), dtype=torch.int32),
        cells.new_empty(count, dtype=torch.int32),
    )


def _scatter_backward(
    names: str,
    grad_reduced: Tensor,
    features: Tensor | None,
    reduced: Tensor | None,
    ids: Tensor,
    reduce: str,
) -> dict[str, Tensor]:
    return {
        "features": scatter_voxels_backward(names, grad_reduced, features, reduced, ids, reduce)
    }


scatter_voxels = define(
    "scatter_voxels",
    _fake_scatter,
    Derivatives(
        _scatter_backward, unused=lambda reduce: () if reduce == "max" else ("features", "reduced")
    ),
)
scatter_voxels_backward = define(
    "scatter_voxels_backward",
    lambda grad_reduced, ids: grad_reduced.new_empty(size(ids, 0), size(grad_reduced, 1)),
    NO_SECOND_DERIVATIVE,
)
