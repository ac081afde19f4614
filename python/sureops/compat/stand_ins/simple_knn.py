"""`simple_knn._C`, with which Gaussian splatting sizes its first splats."""

from torch import Tensor

from sureops._ops.neighbors.operators import knn_points
from sureops.compat._arguments import check_coordinates

__all__ = ["distCUDA2"]


def distCUDA2(points: Tensor) -> Tensor:
    """Return each point's mean squared distance to its three nearest others."""
    cloud = check_coordinates("distCUDA2", "points", points).detach()[None]
    names = "distCUDA2 x=points[None] y=points[None]"
    d2, index = knn_points(names, cloud, cloud, k=4, norm=2, fill="none", padding=0.0)
    # The nearest of the four is the point itself, or one in the same place.
    others = (index[0, :1, 1:] >= 0).sum().clamp(min=1)  # Fewer than three in a tiny cloud.
    mean: Tensor = d2[0].sum(1) / others
    return mean
