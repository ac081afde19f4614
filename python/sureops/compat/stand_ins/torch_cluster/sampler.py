"""A random choice among each node's edges."""

import math
from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal

__all__ = ["neighbor_sampler"]

_NAME = "neighbor_sampler"


def _as_indices(name: str, value: Any) -> Tensor:
    if not isinstance(value, Tensor):
        raise refusal(_NAME, f"{name} is of type {type(value).__name__}; expected a torch.Tensor")
    if value.dtype not in (torch.int32, torch.int64):
        raise refusal(_NAME, f"{name} has dtype {value.dtype}; expected int32 or int64")
    if value.dim() != 1:
        shape = tuple(value.shape)
        raise refusal(_NAME, f"{name} is {value.dim()}-D, with shape {shape}; expected 1-D")
    return value.long()


def _edge_ranges(start: Tensor, rowptr: Tensor) -> tuple[Tensor, Tensor]:
    """Return the first edge and the degree of each start node."""
    start, rowptr = _as_indices("start", start), _as_indices("rowptr", rowptr)
    if start.device != rowptr.device:
        raise refusal(_NAME, f"start is on {start.device}, but rowptr is on {rowptr.device}")
    nodes = max(len(rowptr) - 1, 0)
    for i in ((start < 0) | (start >= nodes)).nonzero()[:1, 0].tolist():
        raise refusal(_NAME, f"start[{i}] is {int(start[i])}, but rowptr describes {nodes} nodes")
    first, end = rowptr[start], rowptr[start + 1]
    for node in start[(first < 0) | (end < first)][:1].tolist():
        raise refusal(
            _NAME,
            f"rowptr[{node}:{node + 2}] is {rowptr[node : node + 2].tolist()}; "
            "its values must be sorted, and at least 0",
        )
    return first, end - first


def _sample_edges(start: Tensor, rowptr: Tensor, count: int, factor: float) -> Tensor:
    """Keep `count` edges of each node or, if that is negative, the share `factor`."""
    first, degree = _edge_ranges(start, rowptr)
    kept = degree.clamp(max=count) if count >= 0 else (factor * degree.double()).ceil().long()
    owner = torch.repeat_interleave(degree)
    rank = torch.arange(len(owner), device=owner.device) - (degree.cumsum(0) - degree)[owner]
    shuffled = torch.randperm(len(owner), device="cpu").to(owner.device)
    shuffled = shuffled[owner[shuffled].argsort(stable=True)]
    return (first[owner] + rank)[shuffled][rank < kept[owner]]


def neighbor_sampler(start: Tensor, rowptr: Tensor, size: float) -> Tensor:
    """Return, for each node of `start` in turn, distinct random positions of its edges.

    A `size` of up to 1 is the share of them to keep, rounded up. A larger one is their number.
    """
    if not torch.jit.is_scripting():  # type: ignore[attr-defined]
        _check_arguments(start, rowptr, size)
    count, factor = (-1, float(size)) if size <= 1 else (int(min(size, 2.0**62)), -1.0)
    edges: Tensor = torch.ops.torch_cluster.neighbor_sampler(start, rowptr, count, factor)
    return edges


@torch.jit.unused
def _check_arguments(start: Tensor, rowptr: Tensor, size: float) -> None:
    _as_indices("start", start)
    _as_indices("rowptr", rowptr)
    if not hasattr(size, "__float__"):
        raise refusal(_NAME, f"size is {size!r}; expected a number")
    if math.isnan(size) or size <= 0:
        raise refusal(_NAME, f"size is {size}; it must be positive")
