"""The voxel generators for NumPy arrays, of versions 1.2 and 2.3."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sureops._errors import refusal
from sureops._numpy.kernels import kernels
from sureops.compat._missing import not_provided

from ._voxels import Generator, checked_grid

__all__ = [
    "Point2VoxelCPU1d",
    "Point2VoxelCPU2d",
    "Point2VoxelCPU3d",
    "Point2VoxelCPU4d",
    "VoxelGenerator",
    "VoxelGeneratorV2",
    "rbbox_intersection",
    "rbbox_iou",
]

rbbox_iou = not_provided("spconv.utils.rbbox_iou")
rbbox_intersection = not_provided("spconv.utils.rbbox_intersection")


def _voxelize(*arguments: Any) -> tuple[NDArray[Any], ...]:
    voxels, cells, counts, _ = kernels.voxelize(*arguments, ids=False)
    return voxels.astype(np.float32, copy=False), cells, counts


class _Point2VoxelCPU(Generator):
    _AXES: int

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.ndim != self._AXES:
            raise refusal(self._names, f"vsize_xyz has length {self.ndim}; expected {self._AXES}")

    def _generate(self, pc: Any, empty_mean: bool) -> tuple[Any, ...]:
        from cumm import tensorview  # Programs for version 1 do not need it.

        if not hasattr(pc, "numpy_view"):
            raise refusal(
                self._names,
                f"pc is of type {type(pc).__name__}; wrap an array in cumm.tensorview.from_numpy",
            )
        # The real cumm may be installed, and its tensors do not keep their arrays alive.
        self._results = _voxelize(*self._arguments(pc.numpy_view(), empty_mean))
        return tuple(map(tensorview.from_numpy, self._results))

    def point_to_voxel(self, pc: Any, clear_voxels: bool = True) -> tuple[Any, ...]:
        """Return the voxels, their cells and their numbers of points."""
        return self._generate(pc, empty_mean=False)

    def point_to_voxel_empty_mean(self, pc: Any, clear_voxels: bool = True) -> tuple[Any, ...]:
        """The same, but padded with each voxel's mean."""
        return self._generate(pc, empty_mean=True)


class Point2VoxelCPU1d(_Point2VoxelCPU):
    _AXES = 1


class Point2VoxelCPU2d(_Point2VoxelCPU):
    _AXES = 2


class Point2VoxelCPU3d(_Point2VoxelCPU):
    _AXES = 3


class Point2VoxelCPU4d(_Point2VoxelCPU):
    _AXES = 4


class VoxelGenerator:
    """Of version 1.2, whose arrays are in x, y, z order. `full_mean` pads with the mean."""

    def __init__(
        self,
        voxel_size: Sequence[float],
        point_cloud_range: Sequence[float],
        max_num_points: int,
        max_voxels: int = 20000,
        full_mean: bool = False,
    ) -> None:
        self._names = (
            f"{type(self).__name__} point_range=point_cloud_range max_points=max_num_points"
        )
        size, bounds, cells = checked_grid(
            self._names, voxel_size, point_cloud_range, max_num_points, max_voxels
        )
        self.voxel_size = np.array(size, np.float32)
        self.point_cloud_range = np.array(bounds, np.float32)
        self.grid_size = np.array(cells, np.int64)
        self.max_num_points_per_voxel = max_num_points
        self._max_voxels, self._full_mean = max_voxels, bool(full_mean)

    def generate(self, points: NDArray[Any], max_voxels: int | None = None) -> Any:
        """Return the voxels, their cells and their numbers of points."""
        grid = self.voxel_size.tolist(), self.point_cloud_range.tolist()
        cap = self._max_voxels if max_voxels is None else max_voxels
        return _voxelize(
            self._names, points, *grid, self.max_num_points_per_voxel, cap, self._full_mean
        )


class VoxelGeneratorV2(VoxelGenerator):
    def generate(self, points: NDArray[Any], max_voxels: int | None = None) -> dict[str, Any]:
        voxels, cells, counts = super().generate(points, max_voxels)
        is_stored = np.arange(voxels.shape[1], dtype=np.int32) < counts[:, None]
        return {
            "voxels": voxels,
            "coordinates": cells,
            "num_points_per_voxel": counts,
            "voxel_point_mask": is_stored[..., None].astype(np.float32),
            "voxel_num": len(voxels),
        }
