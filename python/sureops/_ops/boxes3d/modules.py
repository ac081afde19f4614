"""The two RoI poolings as layers."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .functions import roiaware_pool3d, roipoint_pool3d

__all__ = ["RoIAwarePool3d", "RoIPointPool3d"]


class RoIAwarePool3d(torch.nn.Module):
    """`roiaware_pool3d` with fixed settings. It is called with `points, features, boxes`.

    Parameters
    ----------
    grid : int or sequence of int
        The numbers of cells (X, Y, Z), or one number for all three.
    reduce : str, default "max"
        "max" or "mean".
    max_points : int, default 127
        A cell pools only its first so many points.
    margin : float, default 0.0
        How far outside a box's four sides a point may lie.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import RoIAwarePool3d
    >>> RoIAwarePool3d(6)(torch.rand(99, 3), torch.rand(99, 16), torch.rand(5, 7)).shape
    torch.Size([5, 6, 6, 6, 16])
    """

    def __init__(
        self,
        grid: int | Sequence[int],
        *,
        reduce: str = "max",
        max_points: int = 127,
        margin: float = 0.0,
    ) -> None:
        super().__init__()
        self.grid = [grid] * 3 if isinstance(grid, int) else list(grid)
        self.reduce, self.max_points, self.margin = reduce, max_points, float(margin)

    def forward(self, points: Tensor, features: Tensor, boxes: Tensor) -> Tensor:
        return roiaware_pool3d(
            points,
            features,
            boxes,
            self.grid,
            reduce=self.reduce,
            max_points=self.max_points,
            margin=self.margin,
        )

    def extra_repr(self) -> str:
        return f"{tuple(self.grid)}, reduce={self.reduce!r}, max_points={self.max_points}"


class RoIPointPool3d(torch.nn.Module):
    """`roipoint_pool3d` with fixed settings. It is called with `points, features, boxes`.

    Parameters
    ----------
    num_samples : int
        The samples of each box.
    margin : float, default 0.0
        How far outside a box's four sides a point may lie.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import RoIPointPool3d
    >>> pooled, empty = RoIPointPool3d(32)(torch.rand(99, 3), torch.rand(99, 16), torch.rand(5, 7))
    >>> pooled.shape
    torch.Size([5, 32, 19])
    """

    def __init__(self, num_samples: int, *, margin: float = 0.0) -> None:
        super().__init__()
        self.num_samples, self.margin = num_samples, float(margin)

    def forward(self, points: Tensor, features: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        return roipoint_pool3d(points, features, boxes, self.num_samples, margin=self.margin)

    def extra_repr(self) -> str:
        return f"{self.num_samples}, margin={self.margin}"
