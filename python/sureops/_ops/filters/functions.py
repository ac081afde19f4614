"""StyleGAN2's filter and activation. docs/operators/filters.md gives their rules."""

from typing import Any

from sureops._errors import refusal

from ..backend import Array, is_tensor, public
from ..deform.functions import PerAxis, per_axis
from . import operators

__all__ = ["fused_leaky_relu", "upfirdn2d"]


def _values(name: str, value: Any, count: int) -> Any:
    values = per_axis(value, count)
    if len(values) not in (2, count):
        expected = "2" if count == 2 else f"2 or {count}"
        raise refusal("upfirdn2d", f"{name} is {value}; expected an int, or {expected} of them")
    return [values[i % len(values)] for i in range(count)]


@public
def upfirdn2d(
    input: Array,
    kernel: Array,
    up: PerAxis = (1, 1),
    down: PerAxis = (1, 1),
    pad: PerAxis = (0, 0),
) -> Array:
    """Upsample, apply an FIR filter and downsample each plane, as in StyleGAN2.

    On each axis it puts `up - 1` zeros after every pixel, pads with zeros, convolves with `kernel`,
    and keeps every `down`-th value from the first. There is no gain. It has derivatives of every
    order for `input`, and `kernel` is a constant.

    Parameters
    ----------
    input : Tensor or ndarray
        Floats of shape (N, C, H, W).
    kernel : Tensor or ndarray
        Floats of shape (kh, kw). This is a true convolution, which flips it.
    up : int or pair of int, default 1
        The factor of upsampling. A pair has x first.
    down : int or pair of int, default 1
        The factor of downsampling. A pair has x first.
    pad : int or sequence of int, default 0
        (left, right, top, bottom), or (before, after) for both axes. A negative value crops.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (N, C, Ho, Wo), with `Ho = (H * up + top + bottom - kh) // down + 1`, in the dtype
        of `input`.

    Raises
    ------
    InputError
        If a rank is wrong, a factor is below 1, or no output pixel is left.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import upfirdn2d
    >>> row, tent = torch.tensor([2.0, 4, 8]).view(1, 1, 1, 3), torch.tensor([[0.5, 1, 0.5]])
    >>> upfirdn2d(row, tent, up=(2, 1), pad=(1, 0, 0, 0)).flatten().tolist()
    [2.0, 3.0, 4.0, 6.0, 8.0]
    """
    settings = *_values("up", up, 2), *_values("down", down, 2), *_values("pad", pad, 4)
    constant: Any = kernel.detach() if is_tensor(kernel) else kernel
    names = "upfirdn2d pad_x0=pad[0] pad_x1=pad[1] pad_y0=pad[2] pad_y1=pad[3]"
    return operators.upfirdn2d(names, input, constant, *settings, True, False)


@public
def fused_leaky_relu(
    input: Array, bias: Array | None = None, negative_slope: float = 0.2, scale: float = 2**0.5
) -> Array:
    """Add a bias to each channel, apply a leaky ReLU and scale, in one pass, as in StyleGAN2.

        out[n, c, ...] = scale * leaky_relu(input[n, c, ...] + bias[c], negative_slope)

    It has derivatives of every order.

    Parameters
    ----------
    input : Tensor or ndarray
        Floats of shape (N, C, ...).
    bias : Tensor or ndarray, optional
        Floats of shape (C,).
    negative_slope : float, default 0.2
        The slope at and below 0. It is at least 0.
    scale : float, default 1.4142135623730951
        A positive factor. The default is the square root of 2.

    Returns
    -------
    out : Tensor or ndarray
        In the shape and dtype of `input`.

    Raises
    ------
    InputError
        If the shapes disagree, float64 is mixed with another dtype, or a number is out of range.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import fused_leaky_relu
    >>> fused_leaky_relu(torch.tensor([[3.0, -3]]), torch.ones(2), 0.25, scale=2.0).tolist()
    [[8.0, -1.0]]
    """
    out: Array = operators.bias_act("fused_leaky_relu", input, bias, None, negative_slope, scale)
    # The kernel has seen that both are numbers. Backward reads the slope from the result's sign.
    if negative_slope < 0:
        raise refusal("fused_leaky_relu", f"negative_slope is {negative_slope}; it must be >= 0")
    if scale <= 0:
        raise refusal("fused_leaky_relu", f"scale is {scale}; it must be positive")
    return out
