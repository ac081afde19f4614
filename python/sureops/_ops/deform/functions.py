"""Deformable convolution in 2D and 3D. docs/operators/deform.md gives its rules."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from ..backend import Array, public
from . import operators

__all__ = ["deform_conv2d", "deform_conv3d"]

PerAxis = int | Sequence[int]


def per_axis(value: Any, axes: int) -> Any:
    """Repeat a lone number, and list an iterable. The C library checks the rest."""
    if isinstance(value, (tuple, list)) or getattr(value, "ndim", 0) != 0:
        return value
    if isinstance(value, Iterable) and not isinstance(value, str) and not hasattr(value, "ndim"):
        return tuple(islice(value, 100))  # An endless one is refused like any that is too long.
    return (value,) * axes


def _convolve(names: str, axes: int, arrays: Any, stride: Any, padding: Any, dilation: Any) -> Any:
    geometry = per_axis(stride, axes), per_axis(padding, axes), per_axis(dilation, axes)
    return operators.deform_conv(names, *arrays, axes, *geometry, ())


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
    """Convolve images, with each tap of the kernel displaced by its own offset.

    For image i, output channel m and position p, summed over the K = kH * kW taps k and the
    channels c of m's weight group, where q is the offset group of c:

        out[i, m, p] = bias[m] + sum of weight[m, c, k] * mask[i, q, k, p]
            * input[i, c](p * stride - padding + k * dilation + offset[i, q, k, p])

    `input` is interpolated bilinearly, with zeros beyond its edges; an offset that is not finite
    reads 0. The numbers of weight groups G and offset groups Q follow from the shapes. All five
    tensors have first derivatives. They are all float64, or any mix of narrower floats, which
    computes in float32.

    Parameters
    ----------
    input : Tensor or ndarray
        Of shape (N, C, H, W).
    offset : Tensor or ndarray
        In pixels, of shape (N, Q * K * 2, oH, oW). Channel `(q * K + k) * 2` moves tap k along H,
        and the next along W.
    weight : Tensor or ndarray
        Of shape (M, C / G, kH, kW).
    bias : Tensor or ndarray, optional
        Of shape (M,). By default, zeros.
    stride : int or sequence of int, default (1, 1)
        The step between outputs: one for all axes, or one for each.
    padding : int or sequence of int, default (0, 0)
        The zeros added at both ends of each axis.
    dilation : int or sequence of int, default (1, 1)
        The step between taps.
    mask : Tensor or ndarray, optional
        A factor for each sample, as in DCNv2, of shape (N, Q * K, oH, oW). By default, ones.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (N, M, oH, oW), in the dtype of `input`. As for an ordinary convolution, `oH = (H +
        2 * padding - dilation * (kH - 1) - 1) // stride + 1`.

    Raises
    ------
    InputError
        If the shapes disagree, G does not divide C and M, Q does not divide C, float64 is mixed
        with another dtype, a stride or dilation is below 1, or a padding is negative.

    See Also
    --------
    DeformConv2d : The layer.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import deform_conv2d
    >>> image, weight = torch.tensor([[[[10.0, 20, 30]]]]), torch.ones(1, 1, 1, 1)
    >>> offset = torch.zeros(1, 2, 1, 3)
    >>> offset[:, 1] = 0.5  # Read half a pixel to the right.
    >>> deform_conv2d(image, offset, weight).tolist()
    [[[[15.0, 25.0, 15.0]]]]
    """
    arrays = input, offset, weight, bias, mask
    return _convolve("deform_conv2d", 2, arrays, stride, padding, dilation)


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
    """Convolve volumes or videos, with each tap of the kernel displaced by its own offset.

    The formula is that of `deform_conv2d`, with K = kD * kH * kW taps and trilinear interpolation.
    The numbers of weight groups G and offset groups Q follow from the shapes.

    Parameters
    ----------
    input : Tensor or ndarray
        Of shape (N, C, D, H, W).
    offset : Tensor or ndarray
        In cells, of shape (N, Q * K * 3, oD, oH, oW). Channel `(q * K + k) * 3` moves tap k of
        offset group q along D, and the next two along H and W.
    weight : Tensor or ndarray
        Of shape (M, C / G, kD, kH, kW).
    bias : Tensor or ndarray, optional
        Of shape (M,). By default, zeros.
    stride : int or sequence of int, default (1, 1, 1)
        The step between outputs: one for all axes, or one for each.
    padding : int or sequence of int, default (0, 0, 0)
        The zeros added at both ends of each axis.
    dilation : int or sequence of int, default (1, 1, 1)
        The step between taps.
    mask : Tensor or ndarray, optional
        A factor for each sample, of shape (N, Q * K, oD, oH, oW). By default, ones.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (N, M, oD, oH, oW), as for an ordinary convolution, in the dtype of `input`.

    Raises
    ------
    InputError
        For what `deform_conv2d` refuses.

    See Also
    --------
    DeformConv3d : The layer.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import deform_conv3d
    >>> video, weight = torch.tensor([10.0, 20, 30]).view(1, 1, 3, 1, 1), torch.ones(1, 1, 1, 1, 1)
    >>> offset = torch.zeros(1, 3, 3, 1, 1)
    >>> offset[:, 0] = 1  # Read the next frame.
    >>> deform_conv3d(video, offset, weight).flatten().tolist()
    [20.0, 30.0, 0.0]
    """
    arrays = input, offset, weight, bias, mask
    return _convolve("deform_conv3d", 3, arrays, stride, padding, dilation)
