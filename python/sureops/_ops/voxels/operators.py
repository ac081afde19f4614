"""include/sureops/voxels.h as PyTorch operators."""

import torch
from torch import Tensor

from sureops._torch.fakes import dynamic_size, size
from sureops._torch.operator import define


def _fake_cells(points: Tensor, voxel_size: list[float]) -> Tensor:
    return points.new_empty(size(points, 0), len(voxel_size), dtype=torch.int32)


def _fake_voxels(points: Tensor, voxel_size: list[float], max_points: int) -> tuple[Tensor, ...]:
    count, real = dynamic_size(), torch.float64 if points.dtype == torch.float64 else torch.float32
    return (
        points.new_empty(count, max_points, size(points, 1), dtype=real),
        points.new_empty(count, len(voxel_size), dtype=torch.int32),
        points.new_empty(count, dtype=torch.int32),
        points.new_empty(size(points, 0), dtype=torch.int64),
    )


voxel_cells = define("voxel_cells", _fake_cells)
voxelize = define("voxelize", _fake_voxels)
