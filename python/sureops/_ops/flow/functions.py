"""Correlation, warping and the channel norm. docs/operators/flow.md gives their rules."""

from sureops._errors import refusal

from ..backend import Array, public
from ..deform.functions import PerAxis, per_axis
from . import operators

__all__ = ["channel_norm", "correlation", "warp"]


@public
def correlation(
    input1: Array,
    input2: Array,
    kernel_size: PerAxis = (1, 1),
    patch_size: PerAxis = (1, 1),
    stride: PerAxis = (1, 1),
    padding: PerAxis = (0, 0),
    dilation: PerAxis = (1, 1),
    dilation_patch: PerAxis = (1, 1),
    mean: bool = False,
) -> Array:
    """Compare each pixel of one feature map with a patch of the other: a cost volume.

    With the default window of one pixel, and zeros beyond the edges:

        out[n, v, u, y, x] = sum over c of input1[n, c, y, x] * input2[n, c, y + dy(v), x + dx(u)]
        dx(u) = (u - (patch_size - 1) // 2) * dilation_patch

    A larger window sums that over its taps, which lie as those of a convolution do. Each setting is
    an int, or a pair for the height and the width. There is no second derivative.

    Parameters
    ----------
    input1 : Tensor or ndarray
        Floats of shape (N, C, H, W).
    input2 : Tensor or ndarray
        Floats of the same shape.
    kernel_size : int or pair of int, default 1
        The size of the windows that are compared.
    patch_size : int or pair of int, default 1
        The number of displacements.
    stride : int or pair of int, default 1
        The step between windows.
    padding : int or pair of int, default 0
        How far the windows reach beyond each edge.
    dilation : int or pair of int, default 1
        The step between a window's taps.
    dilation_patch : int or pair of int, default 1
        The step between displacements.
    mean : bool, default False
        Divide by the number of channels and taps, as FlowNet does.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (N, patch height, patch width, Ho, Wo), with Ho and Wo as for a convolution, in the
        dtype of `input1`.

    Raises
    ------
    InputError
        If the shapes differ, float64 is mixed with another dtype, a setting is out of range, or no
        window fits.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import correlation
    >>> before, after = torch.eye(3)[1:].view(2, 1, 1, 1, 3)  # A point moves one pixel right.
    >>> correlation(before, after, patch_size=(1, 3))[0, 0, :, 0, 1].tolist()
    [0.0, 0.0, 1.0]
    """
    settings = kernel_size, patch_size, stride, padding, dilation, dilation_patch
    pairs = [per_axis(value, 2) for value in settings]
    return operators.correlation("correlation", input1, input2, *pairs, mean)


@public
def warp(input: Array, flow: Array, mode: str = "bilinear") -> Array:
    """Read an image at positions that a flow displaces: backward warping.

        out[n, c, y, x] = input[n, c](y + flow[n, 1, y, x], x + flow[n, 0, y, x])

    The border repeats beyond the edges, and a NaN flow gives NaN. At a whole coordinate, the flow's
    gradient is the slope to its right. There is no second derivative.

    Parameters
    ----------
    input : Tensor or ndarray
        Floats of shape (N, C, H, W).
    flow : Tensor or ndarray
        Displacements in pixels, of shape (N, 2, H, W), with x first.
    mode : str, default "bilinear"
        Or "nearest", which reads the pixel at `floor(coordinate + 0.5)` and gives `flow` a gradient
        of 0.

    Returns
    -------
    out : Tensor or ndarray
        In the shape and dtype of `input`.

    Raises
    ------
    InputError
        If the shapes disagree, float64 is mixed with another dtype, or `mode` is unknown.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import warp
    >>> row = torch.tensor([10.0, 20, 30]).view(1, 1, 1, 3)
    >>> warp(row, torch.full((1, 2, 1, 3), 0.5)).flatten().tolist()
    [15.0, 25.0, 30.0]
    """
    if mode not in ("bilinear", "nearest"):
        raise refusal("warp", f"mode is {mode!r}; expected 'bilinear' or 'nearest'")
    return operators.warp("warp", input, flow, mode == "nearest")


@public
def channel_norm(input: Array) -> Array:
    """Return the Euclidean norm of each pixel's channels.

        out[n, 0, y, x] = sqrt(sum over c of input[n, c, y, x] ** 2)

    The gradient divides by `out + 1e-9`, so it is 0 at a zero pixel. There is no second derivative.

    Parameters
    ----------
    input : Tensor or ndarray
        Floats of shape (N, C, H, W).

    Returns
    -------
    out : Tensor or ndarray
        Of shape (N, 1, H, W), in the dtype of `input`.

    Raises
    ------
    InputError
        If `input` is not 4-D, or does not hold floats.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import channel_norm
    >>> channel_norm(torch.tensor([3.0, 4]).view(1, 2, 1, 1)).item()
    5.0
    """
    return operators.channel_norm("channel_norm", input)
