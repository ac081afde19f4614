"""The layer."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .functions import voxelize

__all__ = ["Voxelize"]


class Voxelize(torch.nn.Module):
    """`voxelize` with fixed settings. It is called with `points`, and returns the same four.

    Parameters
    ----------
    voxel_size : sequence of float
        A cell's size on each of the D axes.
    point_range : sequence of float
        The D least coordinates of the grid, and then the D greatest.
    max_points : int
        A voxel stores its first so many points.
    max_voxels : int, optional
        Once there are so many voxels, points only join existing ones.
    pad_with_mean : bool, default False
        Fill a voxel's unused rows with the mean of its stored points, instead of zeros.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import Voxelize
    >>> pillars = Voxelize((0.5, 0.5, 1), (0, 0, 0, 1, 1, 1), max_points=32)
    >>> pillars(torch.rand(999, 4))[0].shape
    torch.Size([4, 32, 4])
    """

    def __init__(
        self,
        voxel_size: Sequence[float],
        point_range: Sequence[float],
        max_points: int,
        max_voxels: int | None = None,
        *,
        pad_with_mean: bool = False,
    ) -> None:
        super().__init__()
        self.voxel_size = [float(size) for size in voxel_size]
        self.point_range = [float(bound) for bound in point_range]
        self.max_points, self.max_voxels = max_points, max_voxels
        self.pad_with_mean = pad_with_mean

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return voxelize(
            points,
            self.voxel_size,
            self.point_range,
            self.max_points,
            self.max_voxels,
            pad_with_mean=self.pad_with_mean,
        )

    def extra_repr(self) -> str:
        return f"{self.voxel_size}, {self.point_range}, {self.max_points}, {self.max_voxels}"
