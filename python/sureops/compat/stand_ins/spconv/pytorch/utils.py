"""The voxel generator for tensors."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sureops._ops.voxels.operators import voxelize

from .._voxels import Generator

__all__ = ["PointToVoxel", "gather_features_by_pc_voxel_id"]


class PointToVoxel(Generator):
    """It holds no buffers, so results are on the points' device, whatever `device` is."""

    def __init__(
        self,
        vsize_xyz: Sequence[float],
        coors_range_xyz: Sequence[float],
        num_point_features: int,
        max_num_voxels: int,
        max_num_points_per_voxel: int,
        device: torch.device | str = "cpu",
    ) -> None:
        super().__init__(
            vsize_xyz, coors_range_xyz, num_point_features, max_num_voxels, max_num_points_per_voxel
        )
        self.device = torch.device(device)

    def __call__(
        self, pc: Tensor, clear_voxels: bool = True, empty_mean: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the voxels, their cells and their numbers of points."""
        return self.generate_voxel_with_id(pc, clear_voxels, empty_mean)[:3]

    def generate_voxel_with_id(
        self, pc: Tensor, clear_voxels: bool = True, empty_mean: bool = False
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return those, and each point's voxel or -1."""
        voxels, cells, counts, ids = voxelize(*self._arguments(pc, empty_mean))
        return voxels.float(), cells, counts, ids


def gather_features_by_pc_voxel_id(
    seg_res_features: Tensor, pc_voxel_id: Tensor, invalid_value: float = 0
) -> Tensor:
    """Give each point its voxel's row, or `invalid_value` if it has none."""
    spare = seg_res_features.new_full((1, *seg_res_features.shape[1:]), invalid_value)
    rows = pc_voxel_id.to(seg_res_features.device) + 1
    return torch.cat([spare, seg_res_features]).index_select(0, rows)
