"""Farthest point sampling."""

from typing import Any

from torch import Tensor

from sureops._ops.backend import Random
from sureops._ops.grouping.operators import gather_rows
from sureops._ops.sampling.operators import fps_points
from sureops.compat._point_arguments import check_rank

__all__ = ["sample_farthest_points"]


def sample_farthest_points(
    points: Tensor, lengths: Tensor | None = None, K: Any = 50, random_start_point: bool = False
) -> tuple[Tensor, Tensor]:
    """Return the samples and their indices, padded with 0 and -1. `K` may differ by cloud."""
    function = "sample_farthest_points"
    clouds = len(check_rank(function, "points", points, 3))
    counts = K.flatten().tolist() if isinstance(K, Tensor) else K
    counts = counts if isinstance(counts, (list, tuple)) else [counts]
    draws = Random(function, None).uniform_beside(clouds, points) if random_start_point else None
    idx = fps_points(f"{function} count=K", points.detach(), lengths, counts, draws)
    return gather_rows(function, points, idx), idx
