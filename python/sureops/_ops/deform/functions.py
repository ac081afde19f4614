"""Deformable convolution in 2D and 3D. docs/operators/deform.md gives its rules."""

from collections.abc import Sequence
from typing import Any

from ..backend import Array, public
from . import operators

__all__ = ["deform_conv2d", "deform_conv3d"]

PerAxis = int | Sequence[int]


def per_axis(value: Any, axes: int) -> Any:
    """Repeat a lone number. The C library checks the rest."""
    if isinstance(value, (tuple, list)) or getattr(value, "ndim", 0) != 0:
        return value
    return (value,) * axes


def _convolve(
    names: str, axes: int, *arrays: Any, stride: PerAxis, padding: PerAxis, dilation: PerAxis
) -> Any:
    return operators.deform_conv(
        names,
        *arrays,
        axes=axes,
        stride=per_axis(stride, axes),
        padding=per_axis(padding, axes),
        dilation=per_axis(dilation, axes),
        kernel=(),
    )


@public
def deform_conv2d(
    input: Array,
    offset: Array,
    weight: Array,
    bias: Array | None = None,
    stride: PerAxis = (1, 1),
    padding: PerAxis = (0, 0),
    dilation: PerAxis = (1, 1),
    mask: Array | None = None,
) -> Array:
    """Convolve in 2D, with each tap displaced by its entry of offset."""
    arrays = input, offset, weight, bias, mask
    return _convolve("deform_conv2d", 2, *arrays, stride=stride, padding=padding, dilation=dilation)


@public
def deform_conv3d(
    input: Array,
    offset: Array,
    weight: Array,
    bias: Array | None = None,
    stride: PerAxis = (1, 1, 1),
    padding: PerAxis = (0, 0, 0),
    dilation: PerAxis = (1, 1, 1),
    mask: Array | None = None,
) -> Array:
    """Convolve in 3D, with each tap displaced by its entry of offset."""
    arrays = input, offset, weight, bias, mask
    return _convolve("deform_conv3d", 3, *arrays, stride=stride, padding=padding, dilation=dilation)
