"""Multi-scale deformable attention and DCNv3. docs/operators/attention.md gives their rules."""

from typing import Any

from ..backend import Array, from_list, is_tensor, public
from ..deform.functions import PerAxis, per_axis
from . import operators

__all__ = ["dcnv3", "ms_deform_attn"]


def levels_beside(names: str, value: Any, spatial_shapes: Any, level_start_index: Any) -> list[Any]:
    """Return the two tables of levels, which may be lists or on any device, on that of `value`."""
    shapes = from_list(names, "spatial_shapes", spatial_shapes)
    starts = from_list(names, "level_start_index", level_start_index)
    return [
        table.to(value.device)
        if is_tensor(table) and is_tensor(value) and table.device != value.device
        else table
        for table in (shapes, starts)
    ]


def center_flag(remove_center: Any) -> Any:
    """The kernel takes an integer, so that it can refuse any but 0 and 1."""
    return int(remove_center) if isinstance(remove_center, bool) else remove_center


@public
def ms_deform_attn(
    value: Array,
    spatial_shapes: Array,
    level_start_index: Array,
    sampling_locations: Array,
    attention_weights: Array,
) -> Array:
    """Attend to a few points on each level of a feature pyramid, as in Deformable DETR.

    For image n, query q and head m, summed over the levels l and points p, where
    `(x, y) = sampling_locations[n, q, m, l, p]` and level l has H rows and W columns:

        out[n, q, m * D + d] = sum of attention_weights[n, q, m, l, p]
            * (level l of value[n, :, m, d])(x * W - 0.5, y * H - 0.5)

    Levels are interpolated bilinearly, with zeros beyond their edges; a location that is not finite
    reads 0. The three float tensors have first derivatives. They are all float64, or any mix of
    narrower floats, which computes in float32.

    Parameters
    ----------
    value : Tensor or ndarray
        Of shape (N, S, M, D): the S pixels of all levels, with M heads of D channels.
    spatial_shapes : Tensor or ndarray
        Integers of shape (L, 2): each level's H and W. It may be a list, or on any device.
    level_start_index : Tensor or ndarray
        Integers of shape (L,), likewise. Pixel (j, i) of level l is row
        `level_start_index[l] + j * W + i` of `value`.
    sampling_locations : Tensor or ndarray
        Of shape (N, Q, M, L, P, 2). Each is (x, y), with 0 and 1 at the outer edges of its level.
    attention_weights : Tensor or ndarray
        Of shape (N, Q, M, L, P). They are plain factors: apply the softmax first.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (N, Q, M * D), in the dtype of `value`.

    Raises
    ------
    InputError
        If the shapes disagree, a level is empty or does not lie within `value`, or float64 is mixed
        with another dtype.

    See Also
    --------
    dcnv3 : The same sampling, around the taps of a convolution.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import ms_deform_attn
    >>> value = torch.tensor([10.0, 20, 30, 40]).view(1, 4, 1, 1)  # One level of 2 x 2.
    >>> locations = torch.tensor([[0.5, 0.5], [0.75, 0.25]]).view(1, 1, 1, 1, 2, 2)
    >>> weights = torch.tensor([0.5, 0.5]).view(1, 1, 1, 1, 2)
    >>> ms_deform_attn(value, [[2, 2]], [0], locations, weights).tolist()
    [[[22.5]]]
    """
    names = "ms_deform_attn"
    levels = levels_beside(names, value, spatial_shapes, level_start_index)
    return operators.ms_deform_attn(names, value, *levels, sampling_locations, attention_weights)


@public
def dcnv3(
    input: Array,
    offset: Array,
    mask: Array,
    kernel_size: PerAxis = (3, 3),
    stride: PerAxis = (1, 1),
    padding: PerAxis = (0, 0),
    dilation: PerAxis = (1, 1),
    groups: int = 1,
    offset_scale: float = 1.0,
    remove_center: bool = False,
) -> Array:
    """Sum displaced samples around each pixel, as InternImage's deformable convolution does.

    There is no weight and no bias, and channels come last. For each of the G groups of D channels,
    summed over the K taps k:

        out[n, oy, ox, g * D + d] = sum of mask[n, oy, ox, g * K + k]
            * input[n, :, :, g * D + d](centre + (tap k - centre + offset) * offset_scale)

    `centre` is that of the kernel at this output, rounded down. `input` is interpolated bilinearly,
    with zeros beyond its edges; an offset that is not finite reads 0. The three tensors have first
    derivatives. They are all float64, or any mix of narrower floats, which computes in float32.

    Parameters
    ----------
    input : Tensor or ndarray
        Of shape (N, H, W, G * D).
    offset : Tensor or ndarray
        In pixels, of shape (N, oH, oW, G * K * 2). Channel `(g * K + k) * 2` moves tap k along W,
        and the next along H. Taps are numbered column by column.
    mask : Tensor or ndarray
        A factor for each sample, of shape (N, oH, oW, G * K).
    kernel_size : int or sequence of int, default (3, 3)
        One for both axes, or the height and the width. K is their product.
    stride : int or sequence of int, default (1, 1)
        The step between outputs.
    padding : int or sequence of int, default (0, 0)
        The zeros added at both ends of each axis.
    dilation : int or sequence of int, default (1, 1)
        The step between taps.
    groups : int, default 1
        G, the number of groups with offsets of their own.
    offset_scale : float, default 1.0
        Stretches both the kernel and the offsets.
    remove_center : bool, default False
        Drop the tap at half of `kernel_size`, rounded down, so that K is one less.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (N, oH, oW, G * D), as for an ordinary convolution, in the dtype of `input`.

    Raises
    ------
    InputError
        If the shapes disagree, `groups` does not divide the channels, a size, stride or dilation is
        below 1, a padding is negative, `offset_scale` is not finite, or float64 is mixed with
        another dtype.

    See Also
    --------
    deform_conv2d : Deformable convolution with weights, and with channels first.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import dcnv3
    >>> image = torch.tensor([10.0, 20, 30]).view(1, 1, 3, 1)
    >>> offset = torch.tensor([0.5, 0]).expand(1, 1, 3, 2)  # Read half a pixel to the right.
    >>> dcnv3(image, offset, torch.ones(1, 1, 3, 1), kernel_size=1).flatten().tolist()
    [15.0, 25.0, 15.0]
    """
    return operators.dcnv3(
        *("dcnv3", input, offset, mask),
        *[per_axis(pair, 2) for pair in (kernel_size, stride, padding, dilation)],
        groups=groups,
        offset_scale=offset_scale,
        remove_center=center_flag(remove_center),
    )
