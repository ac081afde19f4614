"""The functions that return indices."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._ops.neighbors import operators as searches
from sureops._ops.scatter.operators.linear import gather_slots, sum_slots
from sureops._torch.operator import define_function
from sureops._torch.public import one_step
from sureops.compat._arguments import check_integer, check_tensor
from sureops.compat._offsets import boundaries, farthest_points, search_arguments, search_on_gpu

__all__ = [
    "ball_query",
    "batch2offset",
    "farthest_point_sampling",
    "knn_query",
    "offset2batch",
    "random_ball_query",
]

_PADDING_DISTANCE = 1e5
_NAMES = "x=xyz y=new_xyz ptr_x=offset ptr_y=new_offset"


def find_nearest(function: str, k_name: str, k: Any, *clouds: Any) -> tuple[Tensor, Tensor]:
    """`clouds` are xyz, offset, new_xyz and new_offset."""
    k = check_integer(function, k_name, k, 1)
    if found := search_on_gpu(
        f"{function} k={k_name}", *clouds, kind="knn", k=k, padding=_PADDING_DISTANCE
    ):
        return found
    arguments = search_arguments(function, *clouds)
    names = f"{function} {_NAMES} k={k_name}"
    return searches.knn_padded(names, *arguments, k, padding=_PADDING_DISTANCE, int32=True)


def find_in_ball(
    caller: str, nsample: Any, radii: tuple[Any, Any], *clouds: Any, shuffled: bool = False
) -> tuple[Tensor, Tensor]:
    """`caller` is the function's name, and any renamings of the radii."""
    nsample = check_integer(caller, "nsample", nsample, 1)
    ball = {"kind": "ball", "k": nsample, "max_radius": radii[0], "min_radius": radii[1]}
    if not shuffled and (
        found := search_on_gpu(f"{caller} k=nsample", *clouds, **ball, padding=_PADDING_DISTANCE)
    ):
        return found
    xyz, new_xyz, ptr, new_ptr = search_arguments(caller, *clouds)
    order = _shuffled(caller, xyz, ptr, torch.rand(0)) if shuffled else None
    names = f"{caller} {_NAMES} k=nsample"
    return searches.ball_query(
        names, xyz, new_xyz, ptr, new_ptr, nsample, *radii, order, _PADDING_DISTANCE, int32=True
    )


def _shuffle_clouds(names: str, xyz: Tensor, ptr: Tensor, unique: Tensor) -> Tensor:
    """Draw as pointops does, so that a seed picks the same points."""
    orders = [
        torch.randperm(end - start, dtype=torch.int32, device=xyz.device).add_(start)
        for start, end in pairwise(ptr.tolist())
    ]
    return torch.cat(orders) if orders else xyz.new_empty(0, dtype=torch.int32)


# `unique` is an empty random tensor, which keeps a compiler from merging two calls into one.
_shuffled = define_function(
    _shuffle_clouds,
    lambda xyz: xyz.new_empty(xyz.shape[0], dtype=torch.int32),
    on_any_device=("ptr", "unique"),
)


@one_step
def knn_query(
    nsample: int,
    xyz: Tensor,
    offset: Tensor,
    new_xyz: Tensor | None = None,
    new_offset: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the rows of each query's `nsample` nearest points, and their distances."""
    return find_nearest("knn_query", "nsample", nsample, xyz, offset, new_xyz, new_offset)


@one_step
def ball_query(
    nsample: int,
    max_radius: float,
    min_radius: float,
    xyz: Tensor,
    offset: Tensor,
    new_xyz: Tensor | None = None,
    new_offset: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Like `knn_query`, for points between the radii, spread evenly over their ranks."""
    radii = max_radius, min_radius
    return find_in_ball("ball_query", nsample, radii, xyz, offset, new_xyz, new_offset)


@one_step
def random_ball_query(
    nsample: int,
    max_radius: float,
    min_radius: float,
    xyz: Tensor,
    offset: Tensor,
    new_xyz: Tensor | None = None,
    new_offset: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Like `ball_query`, for the first points in a random order of each cloud."""
    radii, clouds = (max_radius, min_radius), (xyz, offset, new_xyz, new_offset)
    return find_in_ball("random_ball_query", nsample, radii, *clouds, shuffled=True)


@one_step
def farthest_point_sampling(xyz: Tensor, offset: Tensor, new_offset: Tensor) -> Tensor:
    """Return the rows of well-spread samples. `new_offset` is their cumulative number."""
    return farthest_points("farthest_point_sampling", xyz, offset, new_offset)


@one_step
def offset2batch(offset: Tensor) -> Tensor:
    """Return each point's cloud number."""
    ptr = boundaries("offset2batch", "", offset, None).to(offset.device)
    numbers = torch.arange(offset.shape[0], device=offset.device)
    names = "offset2batch indptr=offset"
    batch: Tensor = gather_slots(names, numbers, ptr, form="csr", dim=0)
    return batch


@one_step
def batch2offset(batch: Tensor) -> Tensor:
    """Return the cumulative ends of the clouds that a sorted `batch` numbers."""
    if check_tensor("batch2offset", "batch", batch).dim() != 1:
        raise refusal("batch2offset", f"batch has shape {tuple(batch.shape)}; expected 1-D")
    ones = batch.new_ones((), dtype=torch.int32).expand(batch.shape)
    counts: Tensor = sum_slots("batch2offset index=batch", ones, batch, form="coo", dim=0)
    return counts.cumsum(0, dtype=torch.int32)
