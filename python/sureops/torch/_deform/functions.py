"""The public functions."""

from typing import Any

import torch
from torch import Tensor
from torch.jit.annotations import BroadcastingList2, BroadcastingList3

from sureops._shared.deform import PerAxis, per_axis
from sureops.torch._deform.operators import deform_conv


def _convolve(names: str, axes: int, tensors: tuple[Any, ...], *settings: PerAxis) -> Tensor:
    lists = [per_axis(setting, axes) for setting in settings]
    result: Tensor = deform_conv(names, *tensors, axes, *lists, (), None, None)
    return result


def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = (1, 1),
    padding: PerAxis = (0, 0),
    dilation: PerAxis = (1, 1),
    mask: Tensor | None = None,
) -> Tensor:
    """Convolve [N, C, H, W], with each tap displaced by its (y, x) pair in `offset`.

    With K taps and Q offset groups, `offset` is [N, Q * K * 2, H', W'], in the size of the result.
    `mask`, [N, Q * K, H', W'], scales each sample. Both kinds of group follow from the shapes.
    """
    tensors = (input, offset, weight, bias, mask)
    return _convolve("deform_conv2d", 2, tensors, stride, padding, dilation)


def deform_conv3d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = (1, 1, 1),
    padding: PerAxis = (0, 0, 0),
    dilation: PerAxis = (1, 1, 1),
    mask: Tensor | None = None,
) -> Tensor:
    """Convolve [N, C, D, H, W], with each tap displaced by its (z, y, x) triple in `offset`.

    With K taps and Q offset groups, `offset` is [N, Q * K * 3, D', H', W'], in the size of the
    result. `mask`, [N, Q * K, D', H', W'], scales each sample.
    """
    tensors = (input, offset, weight, bias, mask)
    return _convolve("deform_conv3d", 3, tensors, stride, padding, dilation)


# What TorchScript compiles instead. It has its own spelling for "an int, or one for each axis".
def _scripted_2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: BroadcastingList2[int] = 1,
    padding: BroadcastingList2[int] = 0,
    dilation: BroadcastingList2[int] = 1,
    mask: Tensor | None = None,
) -> Tensor:
    result: Tensor = torch.ops.sureops._deform_conv(
        "deform_conv2d", input, offset, weight, bias, mask, 2,
        stride, padding, dilation, [], None, None,
    )  # fmt: skip
    return result


def _scripted_3d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: BroadcastingList3[int] = 1,
    padding: BroadcastingList3[int] = 0,
    dilation: BroadcastingList3[int] = 1,
    mask: Tensor | None = None,
) -> Tensor:
    result: Tensor = torch.ops.sureops._deform_conv(
        "deform_conv3d", input, offset, weight, bias, mask, 3,
        stride, padding, dilation, [], None, None,
    )  # fmt: skip
    return result


deform_conv2d.__prepare_scriptable__ = lambda: _scripted_2d  # type: ignore[attr-defined]
deform_conv3d.__prepare_scriptable__ = lambda: _scripted_3d  # type: ignore[attr-defined]
