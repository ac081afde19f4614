"""The k nearest neighbours."""

from typing import NamedTuple

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._ops.grouping.operators import gather_rows
from sureops._ops.neighbors import operators
from sureops._torch.modes import is_eager
from sureops.compat._arguments import check_rank, check_sizes

__all__ = ["knn_gather", "knn_points"]

SEARCH_NAMES = "x=p2 y=p1 lengths_x=lengths2 lengths_y=lengths1 k=K r=radius"


class _KNN(NamedTuple):
    dists: Tensor
    idx: Tensor
    knn: Tensor | None


def knn_points(
    p1: Tensor,
    p2: Tensor,
    lengths1: Tensor | None = None,
    lengths2: Tensor | None = None,
    norm: int = 2,
    K: int = 1,
    version: int = -1,
    return_nn: bool = False,
    return_sorted: bool = True,
) -> _KNN:
    """Find the K nearest of `p2` for each of `p1`. Rows are always sorted, and padded with 0."""
    function = "knn_points"
    check_rank(function, "p1", p1, 3)
    check_rank(function, "p2", p2, 3)
    dists, idx = operators.knn_points(
        f"{function} {SEARCH_NAMES}", p2, p1, lengths2, lengths1, K, norm, "none", 0.0
    )
    idx = idx.clamp(min=0)
    return _KNN(dists, idx, knn_gather(p2, idx, lengths2) if return_nn else None)


def knn_gather(x: Tensor, idx: Tensor, lengths: Tensor | None = None) -> Tensor:
    """Gather (B, n, c) by (B, m, K) into (B, m, K, c). Slots from `lengths` on are zeros."""
    function = "knn_gather"
    clouds, points, _ = check_rank(function, "x", x, 3).shape
    slots = check_rank(function, "idx", idx, 3).shape[2]
    check_sizes(function, "idx", idx, clouds=clouds, queries=idx.shape[1], K=slots)
    if lengths is not None:
        check_sizes(function, "lengths", lengths, clouds=clouds)
        if is_eager((lengths,)) and clouds and not 0 <= lengths.min() <= lengths.max() <= points:
            raise refusal(
                function, f"lengths is {lengths.tolist()}, but a cloud of x has {points} points"
            )
    if lengths is not None or slots > points:
        limit = points if lengths is None else lengths.to(idx.device)[:, None, None]
        idx = idx.masked_fill(torch.arange(slots, device=idx.device) >= limit, -1)
    out: Tensor = gather_rows(f"{function} features=x index=idx", x, idx)
    return out
