"""For old extensions that leave their results in tensors which the caller made."""

from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal


def check_target(names: str, name: str, target: Any, result: Tensor) -> None:
    """Check all but the shape of a tensor that is to receive the floats of `result`."""
    if not isinstance(target, Tensor):
        raise refusal(names, f"{name} is of type {type(target).__name__}; expected a torch.Tensor")
    if not target.is_floating_point():
        raise refusal(names, f"{name} has dtype {target.dtype}; expected {result.dtype}")
    if target.device != result.device:
        raise refusal(names, f"{name} is on {target.device}, but the inputs on {result.device}")
    axes = zip(target.shape, target.stride(), strict=True)
    if target.numel() and any(size > 1 and step == 0 for size, step in axes):
        raise refusal(names, f"{name} is broadcast, so it cannot be written")


def check(names: str, name: str, target: Any, result: Tensor, **source: Tensor) -> None:
    """Check that `target` can hold `result`, whose shape follows from the argument in `source`."""
    check_target(names, name, target, result)
    if target.shape != result.shape:
        ((source_name, tensor),) = source.items()
        raise refusal(
            names,
            f"{name} has shape {tuple(target.shape)}, but {source_name} has shape "
            f"{tuple(tensor.shape)}; expected {tuple(result.shape)}",
        )


def fill(*pairs: tuple[Tensor, Tensor]) -> None:
    """Copy each (target, result). Check them all first, so that a refusal changes nothing."""
    with torch.no_grad():
        for target, result in pairs:
            target.copy_(result)
