"""Farthest point sampling."""

from typing import Any

from torch import Tensor

from sureops._ops.backend import Random
from sureops._ops.grouping.operators import gather_rows
from sureops._ops.sampling.operators import fps_points
from sureops._torch.private import is_tracing
from sureops.compat._arguments import check_rank

__all__ = ["sample_farthest_points"]


def sample_farthest_points(
    points: Tensor, lengths: Tensor | None = None, K: Any = 50, random_start_point: bool = False
) -> tuple[Tensor, Tensor]:
    """Return the samples and their indices, padded with 0 and -1. `K` may differ by cloud."""
    function = "sample_farthest_points"
    clouds = check_rank(function, "points", points, 3).shape[0]
    counts: Any = K
    if isinstance(K, Tensor):  # A trace follows each entry, where it would freeze a list.
        counts = list(K.flatten().unbind()) if is_tracing() else K.flatten().tolist()
    counts = counts if isinstance(counts, (list, tuple)) else [counts]
    draws = Random(function, None).uniform_beside(clouds, points) if random_start_point else None
    idx = fps_points(f"{function} count=K", points.detach(), lengths, counts, draws)
    return gather_rows(function, points, idx), idx
