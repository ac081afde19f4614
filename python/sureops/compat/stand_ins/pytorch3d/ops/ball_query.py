"""The first neighbours within a radius."""

from torch import Tensor

from sureops._ops.grouping.operators import gather_rows
from sureops._ops.neighbors.operators import radius_points
from sureops.compat._arguments import check_rank

from .knn import _KNN, SEARCH_NAMES

__all__ = ["ball_query"]


def ball_query(
    p1: Tensor,
    p2: Tensor,
    lengths1: Tensor | None = None,
    lengths2: Tensor | None = None,
    K: int = 500,
    radius: float = 0.2,
    return_nn: bool = True,
    skip_points_outside_cube: bool = False,
) -> _KNN:
    """Find the first K of `p2` within `radius` of each of `p1`. `idx` is padded with -1."""
    function = "ball_query"
    check_rank(function, "p1", p1, 3)
    check_rank(function, "p2", p2, 3)
    names = f"{function} {SEARCH_NAMES}"
    dists, idx = radius_points(names, p2, p1, lengths2, lengths1, K, radius, "none")
    return _KNN(dists, idx, gather_rows(function, p2, idx) if return_nn else None)
