"""The search that `knn_cuda` and `knn_pytorch` share."""

from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._ops.neighbors.operators import knn_points
from sureops.compat._arguments import check_integer, check_rank


def search(
    function: str, ref: Any, query: Any, k: Any, rank: int = 3, points_first: bool = False
) -> tuple[Tensor, Tensor]:
    """For (B, d, n) and (B, d, m), return rooted distances and indices, both (B, k, m).

    With `rank` 2 there is no B. With `points_first` the last two axes are swapped throughout.
    """
    clouds = []
    for name, value in (("ref", ref), ("query", query)):
        check_rank(function, name, value, rank)
        cloud = (value if rank == 3 else value[None]).detach()
        clouds.append(cloud if points_first else cloud.transpose(1, 2))
    if check_integer(function, "k", k, 1) > clouds[0].shape[1]:
        raise refusal(function, f"k is {k}, but ref has only {clouds[0].shape[1]} points")
    names = f"{function} x=ref y=query" if points_first else f"{function} x=ref.mT y=query.mT"
    d2, index = knn_points(names, *clouds, k=k, norm=2, fill="none", padding=0.0)
    if points_first:
        return d2.sqrt_(), index
    return _transposed(d2.sqrt_(), rank), _transposed(index, rank)


def _transposed(rows: Tensor, rank: int) -> Tensor:
    """Callers change the results in place, so they may be no views."""
    columns = rows.transpose(1, 2) if rank == 3 else rows[0].t()
    return columns.clone(memory_format=torch.contiguous_format)
