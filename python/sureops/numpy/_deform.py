"""Deformable convolution for arrays."""

from sureops._shared.deform import PerAxis, per_axis
from sureops.numpy._kernels import Array, kernels

__all__ = ["deform_conv2d", "deform_conv3d"]


def _convolve(axes: int, arrays: tuple[Array | None, ...], *settings: PerAxis) -> Array:
    lists = [per_axis(setting, axes) for setting in settings]
    result: Array = kernels.deform_conv(
        f"deform_conv{axes}d", *arrays, axes, *lists, (), None, None, True
    )
    return result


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
    """Convolve [N, C, H, W], with each tap displaced by its (y, x) pair in `offset`."""
    return _convolve(2, (input, offset, weight, bias, mask), stride, padding, dilation)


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
    """Convolve [N, C, D, H, W], with each tap displaced by its (z, y, x) triple in `offset`."""
    return _convolve(3, (input, offset, weight, bias, mask), stride, padding, dilation)
