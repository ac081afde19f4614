"""The layers."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from sureops._errors import refusal
from sureops._numbers import whole_number

from .functions import PerAxis, deform_conv2d, deform_conv3d, per_axis

__all__ = ["DeformConv2d", "DeformConv3d"]


def for_axes(layer: str, name: str, value: Any, axes: int, least: int = 1) -> tuple[int, ...]:
    values = per_axis(value, axes)
    if len(values) != axes:
        raise refusal(layer, f"{name} is {value}; expected one value for each of {axes} axes")
    return tuple(whole_number(layer, name, item, least) for item in values)


class _DeformConv(nn.Module):
    _axes: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        bias: bool = True,
    ) -> None:
        super().__init__()
        layer = type(self).__name__
        self.in_channels = whole_number(layer, "in_channels", in_channels)
        self.out_channels = whole_number(layer, "out_channels", out_channels)
        self.kernel_size = for_axes(layer, "kernel_size", kernel_size, self._axes)
        self.stride = for_axes(layer, "stride", stride, self._axes)
        self.padding = for_axes(layer, "padding", padding, self._axes, least=0)
        self.dilation = for_axes(layer, "dilation", dilation, self._axes)
        self.groups = whole_number(layer, "groups", groups)
        if in_channels % groups or out_channels % groups:
            raise refusal(
                layer,
                f"groups is {groups}; it must divide in_channels, {in_channels}, "
                f"and out_channels, {out_channels}",
            )
        self.weight = nn.Parameter(
            torch.empty(out_channels, in_channels // groups, *self.kernel_size)
        )
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Initialise as nn.Conv2d does."""
        bound = 1 / math.sqrt(self.weight[0].numel())
        for parameter in (self.weight, self.bias):
            if parameter is not None:
                nn.init.uniform_(parameter, -bound, bound)

    def extra_repr(self) -> str:
        return (
            f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}, "
            f"stride={self.stride}, padding={self.padding}, dilation={self.dilation}, "
            f"groups={self.groups}, bias={self.bias is not None}"
        )


class DeformConv2d(_DeformConv):
    """A deformable convolution of images, with a learned weight and bias.

    `layer(input, offset, mask=None)` returns `deform_conv2d` of them, which gives the formula and
    the shapes. The caller predicts the offsets, usually with an ordinary convolution.

    Parameters
    ----------
    in_channels : int
        The channels of the input, C.
    out_channels : int
        The channels of the result, M.
    kernel_size : int or sequence of int
        The taps along each axis: one number for both, or (kH, kW).
    stride : int or sequence of int, default 1
        The step between outputs.
    padding : int or sequence of int, default 0
        The zeros added at both ends of each axis.
    dilation : int or sequence of int, default 1
        The step between taps.
    groups : int, default 1
        The number of weight groups, G.
    bias : bool, default True
        Whether to learn a bias.

    Attributes
    ----------
    weight : Parameter
        Of shape (M, C / G, kH, kW), initialised as in `torch.nn.Conv2d`.
    bias : Parameter or None
        Of shape (M,).

    Raises
    ------
    InputError
        If a size is below 1, a padding is negative, or `groups` does not divide C and M.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import DeformConv2d
    >>> layer = DeformConv2d(8, 4, 3, padding=1)
    >>> predict = torch.nn.Conv2d(8, 9 * 2, 3, padding=1)  # (y, x) for each of 9 taps.
    >>> images = torch.randn(2, 8, 16, 16)
    >>> layer(images, predict(images)).shape
    torch.Size([2, 4, 16, 16])
    """

    _axes = 2

    def forward(self, input: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        return deform_conv2d(
            input, offset, self.weight, self.bias, self.stride, self.padding, self.dilation, mask
        )


class DeformConv3d(_DeformConv):
    """A deformable convolution of volumes or videos, with a learned weight and bias.

    `layer(input, offset, mask=None)` returns `deform_conv3d` of them, which gives the shapes. The
    caller predicts the offsets, usually with an ordinary convolution.

    Parameters
    ----------
    in_channels : int
        The channels of the input, C.
    out_channels : int
        The channels of the result, M.
    kernel_size : int or sequence of int
        The taps along each axis: one number for all, or (kD, kH, kW).
    stride : int or sequence of int, default 1
        The step between outputs.
    padding : int or sequence of int, default 0
        The zeros added at both ends of each axis.
    dilation : int or sequence of int, default 1
        The step between taps.
    groups : int, default 1
        The number of weight groups, G.
    bias : bool, default True
        Whether to learn a bias.

    Attributes
    ----------
    weight : Parameter
        Of shape (M, C / G, kD, kH, kW), initialised as in `torch.nn.Conv3d`.
    bias : Parameter or None
        Of shape (M,).

    Raises
    ------
    InputError
        If a size is below 1, a padding is negative, or `groups` does not divide C and M.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import DeformConv3d
    >>> layer = DeformConv3d(8, 4, 3, padding=1)
    >>> predict = torch.nn.Conv3d(8, 27 * 3, 3, padding=1)  # (z, y, x) for each of 27 taps.
    >>> video = torch.randn(2, 8, 5, 6, 6)
    >>> layer(video, predict(video)).shape
    torch.Size([2, 4, 5, 6, 6])
    """

    _axes = 3

    def forward(self, input: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        return deform_conv3d(
            input, offset, self.weight, self.bias, self.stride, self.padding, self.dilation, mask
        )
