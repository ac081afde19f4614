"""What OpenPCDet's three box extensions share: checks of the tensors that their callers supply."""

from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal

# How far outside a box's sides these extensions count a point as inside.
MARGIN = 1e-5


def check_rank(names: str, name: str, value: Any, *axes: str | int) -> None:
    """`value` is a tensor with these axes. An int fixes a size, and a word stands for any."""
    if not isinstance(value, Tensor):
        raise refusal(names, f"{name} is of type {type(value).__name__}; expected a torch.Tensor")
    sizes = zip(value.shape, axes, strict=False)
    if value.dim() != len(axes) or any(type(axis) is int and size != axis for size, axis in sizes):
        expected = ", ".join(map(str, axes))
        raise refusal(names, f"{name} has shape {tuple(value.shape)}; expected ({expected})")


def check_indices(names: str, name: str, value: Tensor) -> None:
    if value.dtype not in (torch.int32, torch.int64):
        raise refusal(names, f"{name} has dtype {value.dtype}; expected int32 or int64")
