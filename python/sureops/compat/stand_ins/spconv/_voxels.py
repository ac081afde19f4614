"""What spconv's voxel generators share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sureops._errors import refusal
from sureops._numpy.kernels import kernels

_VERSION_2 = (
    "voxel_size=vsize_xyz point_range=coors_range_xyz max_points=max_num_points_per_voxel "
    "max_voxels=max_num_voxels points=pc"
)


def checked_grid(
    names: str, voxel_size: Any, point_range: Any, max_points: int, max_voxels: int
) -> tuple[list[float], list[float], list[int]]:
    """Refuse bad settings before the first scan. Return the size, the range and the cells."""
    try:
        size, bounds = (np.array(values, np.float32) for values in (voxel_size, point_range))
    except (TypeError, ValueError):
        raise refusal(names, "{voxel_size} and {point_range} must be lists of numbers") from None
    no_points = np.empty((0, size.size), np.float32)
    kernels.voxelize(names, no_points, size.tolist(), bounds.tolist(), max_points, max_voxels)
    cells = (bounds[len(size) :] - bounds[: len(size)]) / size
    return size.tolist(), bounds.tolist(), [int(count + 0.5) for count in cells.tolist()]


class Generator:
    """The settings of a generator of version 2, whose public lists are in z, y, x order."""

    def __init__(
        self,
        vsize_xyz: Sequence[float],
        coors_range_xyz: Sequence[float],
        num_point_features: int,
        max_num_voxels: int,
        max_num_points_per_voxel: int,
    ) -> None:
        self._names = f"{type(self).__name__} {_VERSION_2}"
        self._size, self._range, cells = checked_grid(
            self._names, vsize_xyz, coors_range_xyz, max_num_points_per_voxel, max_num_voxels
        )
        self.ndim = axes = len(cells)
        if num_point_features < axes:
            raise refusal(
                self._names,
                f"num_point_features is {num_point_features}; it counts the {axes} coordinates too",
            )
        self.num_point_features = num_point_features
        self.max_num_voxels = max_num_voxels
        self.max_num_points_per_voxel = max_num_points_per_voxel
        self.vsize, self.grid_size = self._size[::-1], cells[::-1]
        self.coors_range = self._range[:axes][::-1] + self._range[axes:][::-1]

    def _arguments(self, points: Any, empty_mean: bool) -> tuple[Any, ...]:
        """Return those of the `voxelize` kernel."""
        shape: Sequence[int] = getattr(points, "shape", ())
        if len(shape) == 2 and shape[1] != self.num_point_features:
            raise refusal(
                self._names,
                f"pc has {shape[1]} columns, but num_point_features is {self.num_point_features}",
            )
        caps = self.max_num_points_per_voxel, self.max_num_voxels
        return self._names, points, self._size, self._range, *caps, bool(empty_mean)
