"""The calling convention of the old extensions: bare integers, and no graph."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from sureops._ops.deform.operators import deform_conv, deform_conv_backward

TENSORS = ("input", "offset", "weight", "bias", "mask")
_SETTINGS = {"kernel": "kernel", "stride": "stride", "padding": "pad", "dilation": "dilation"}


def spelling(function: str, axes: str) -> str:
    """Return the `names` of a function whose arguments are called `pad_h` and so on."""
    renamings = [
        f"{ours}[{i}]={theirs}_{axis}"
        for ours, theirs in _SETTINGS.items()
        for i, axis in enumerate(axes)
    ]
    return " ".join([function, "groups=group", "offset_groups=deformable_group", *renamings])


def _arguments(names: str, tensors: Sequence[Any], ints: Sequence[int]) -> tuple[Any, ...]:
    """`ints` is kernel, stride, padding and dilation for each axis, then both group counts."""
    axes = (len(ints) - 2) // 4
    kernel, stride, padding, dilation = (ints[i * axes : (i + 1) * axes] for i in range(4))
    return names, *tensors, axes, stride, padding, dilation, kernel, *ints[-2:]


def forward(names: str, tensors: Sequence[Any], ints: Sequence[int]) -> Tensor:
    with torch.no_grad():
        result: Tensor = deform_conv(*_arguments(names, tensors, ints))
    return result


def backward(
    names: str,
    tensors: Sequence[Any],
    grad_output: Tensor,
    ints: Sequence[int],
    wanted: Sequence[bool] = (),
) -> list[Tensor]:
    """Return the gradients in the order of TENSORS: the `wanted` ones, or by default all."""
    wanted = wanted or [tensor is not None for tensor in tensors]
    with torch.no_grad():
        arguments = _arguments(names, tensors, ints)
        return list(deform_conv_backward(*arguments, grad_output, "outside", *wanted))
