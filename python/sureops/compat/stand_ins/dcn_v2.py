"""The Python layers of DCNv2, which FairMOT and YOLACT expect from a clone of their own."""

import math
import operator
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from sureops._errors import refusal
from sureops._numbers import whole_number
from sureops._ops.deform.functions import PerAxis
from sureops._ops.deform.modules import for_axes
from sureops.compat import _deform_extensions as extensions
from sureops.compat._arguments import check_tensor
from sureops.compat._missing import not_provided

__all__ = ["DCN", "DCNPooling", "DCNv2", "DCNv2Pooling", "dcn_v2_conv", "dcn_v2_pooling"]

_NAMES = "dcn_v2_conv offset_groups=deformable_groups"


class _DCNv2(torch.autograd.Function):
    """Unlike the native function, it gives a coordinate of exactly -1 no offset gradient."""

    @staticmethod
    def forward(ctx: Any, ints: tuple[int, ...], *tensors: Tensor) -> Tensor:
        ctx.ints = ints
        ctx.save_for_backward(*tensors)
        return extensions.forward(_NAMES, tensors, ints)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        wanted = ctx.needs_input_grad[1:]
        return None, *extensions.backward(_NAMES, ctx.saved_tensors, grad_output, ctx.ints, wanted)


def dcn_v2_conv(
    input: Tensor,
    offset: Tensor,
    mask: Tensor,
    weight: Tensor,
    bias: Tensor,
    stride: PerAxis,
    padding: PerAxis,
    dilation: PerAxis,
    deformable_groups: int,
) -> Tensor:
    """Modulated deformable convolution in 2D, with gradients."""
    for name, tensor in (("input", input), ("offset", offset), ("mask", mask), ("weight", weight)):
        check_tensor(_NAMES, name, tensor)
    if weight.dim() != 4:
        raise refusal(_NAMES, f"weight has shape {tuple(weight.shape)}; expected 4-D")
    ints = (
        *map(operator.index, weight.shape[2:]),  # In a trace they would be tensors.
        *for_axes(_NAMES, "stride", stride, 2),
        *for_axes(_NAMES, "padding", padding, 2, least=0),
        *for_axes(_NAMES, "dilation", dilation, 2),
        *(1, deformable_groups),
    )
    result: Tensor = _DCNv2.apply(ints, input, offset, weight, bias, mask)
    return result


class DCNv2(nn.Module):
    """dcn_v2_conv() with a learned `weight` and `bias`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis,
        padding: PerAxis,
        dilation: PerAxis = 1,
        deformable_groups: int = 1,
    ) -> None:
        super().__init__()
        layer = type(self).__name__
        self.in_channels = whole_number(layer, "in_channels", in_channels)
        self.out_channels = whole_number(layer, "out_channels", out_channels)
        self.kernel_size = for_axes(layer, "kernel_size", kernel_size, 2)
        self.stride = for_axes(layer, "stride", stride, 2)
        self.padding = for_axes(layer, "padding", padding, 2, least=0)
        self.dilation = for_axes(layer, "dilation", dilation, 2)
        self.deformable_groups = whole_number(layer, "deformable_groups", deformable_groups)
        self.weight = nn.Parameter(torch.empty(out_channels, in_channels, *self.kernel_size))
        self.bias = nn.Parameter(torch.empty(out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(self.in_channels * math.prod(self.kernel_size))
        nn.init.uniform_(self.weight, -bound, bound)
        nn.init.zeros_(self.bias)

    def forward(self, input: Tensor, offset: Tensor, mask: Tensor) -> Tensor:
        settings = self.stride, self.padding, self.dilation, self.deformable_groups
        return dcn_v2_conv(input, offset, mask, self.weight, self.bias, *settings)


class DCN(DCNv2):
    """DCNv2 with a convolution that predicts its offsets and mask."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis,
        padding: PerAxis,
        dilation: PerAxis = 1,
        deformable_groups: int = 1,
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, stride, padding, dilation, deformable_groups
        )
        outputs = 3 * self.deformable_groups * math.prod(self.kernel_size)
        geometry: tuple[Any, ...] = self.kernel_size, self.stride, self.padding, self.dilation
        self.conv_offset_mask = nn.Conv2d(self.in_channels, outputs, *geometry)
        self.init_offset()

    def init_offset(self) -> None:
        for parameter in self.conv_offset_mask.parameters():
            nn.init.zeros_(parameter)

    def forward(self, input: Tensor) -> Tensor:  # type: ignore[override]
        predicted = self.conv_offset_mask(input)
        third = self.conv_offset_mask.out_channels // 3
        offset, logits = predicted.split([2 * third, third], -3)
        return DCNv2.forward(self, input, offset, logits.sigmoid())


dcn_v2_pooling = not_provided("dcn_v2.dcn_v2_pooling")


class DCNv2Pooling(nn.Module):
    """Not provided. It is a class so that code which derives from it still imports."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        not_provided(f"dcn_v2.{type(self).__name__}")()


class DCNPooling(DCNv2Pooling):
    """Not provided."""
