"""Deformable convolution, and the copies round a masked one."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._ops.grouping.operators.points import gather_rows, gather_rows_backward
from sureops.compat import _deform_conv_in_place as deform
from sureops.compat._arguments import check_axes, check_indices, check_integer
from sureops.compat._out_parameters import fill

from ._results import check_result

__all__ = [
    "deform_conv_backward_input",
    "deform_conv_backward_parameters",
    "deform_conv_forward",
    "masked_col2im_forward",
    "masked_im2col_forward",
    "modulated_deform_conv_backward",
    "modulated_deform_conv_forward",
]


def _is_of_the_finer_level(offset: Any, mask: Any, output: Any) -> bool:
    """DyHead gives a level of its pyramid the offsets of the one below, of twice the size."""
    tensors = offset, mask, output
    if not all(isinstance(tensor, Tensor) and tensor.dim() == 4 for tensor in tensors):
        return False
    sides, mask_sides, result_sides = (tuple(tensor.shape[2:]) for tensor in tensors)
    halves = tuple((side + 1) // 2 for side in sides)
    return sides == mask_sides != result_sides and halves == result_sides


def _front(tensor: Tensor, sides: torch.Size) -> Tensor:
    """Read the first numbers of each sample as planes of a smaller size, as mmcv's kernels do."""
    channels = tensor.shape[1]
    return tensor.flatten(1)[:, : channels * sides.numel()].unflatten(1, (channels, *sides))


def _call_with_finer_offsets(
    function: Callable[..., Any], given: dict[str, Any], sides: torch.Size
) -> None:
    """DyHead's published weights were trained on that reading, so it is kept."""
    given, grads = dict(given), []
    for name in ("offset", "mask"):
        whole = given[name].detach()
        given[name] = _front(whole, sides)
        if f"grad_{name}" in given:
            target = check_result(
                function.__name__, f"grad_{name}", given[f"grad_{name}"], whole.shape, whole
            )
            grads.append((target, whole.new_zeros(whole.shape)))
            given[f"grad_{name}"] = _front(grads[-1][1], sides)
    function(**given)
    fill(*grads)


def _adapted(function: Callable[..., Any], **sources: str) -> Callable[..., Any]:
    """Insist that each out-parameter has the dtype of its source, and accept DyHead's offsets."""
    parameters = list(inspect.signature(function).parameters)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(parameters, args, strict=False)) | kwargs
        for name, source in sources.items():
            found, expected = (getattr(given.get(each), "dtype", None) for each in (name, source))
            if found and expected and found != expected:
                raise refusal(
                    function.__name__,
                    f"{name} has dtype {found}, but {source} has {expected}; they must match",
                )
        output: Any = given.get("output", given.get("grad_output"))
        if _is_of_the_finer_level(given.get("offset"), given.get("mask"), output):
            return _call_with_finer_offsets(function, given, output.shape[2:])
        return function(*args, **kwargs)

    return call


deform_conv_forward = _adapted(deform.deform_conv_forward, output="input")
deform_conv_backward_input = _adapted(
    deform.deform_conv_backward_input, gradInput="input", gradOffset="offset"
)
deform_conv_backward_parameters = _adapted(
    deform.deform_conv_backward_parameters, gradWeight="input"
)
modulated_deform_conv_forward = _adapted(deform.modulated_deform_conv_forward, output="input")
modulated_deform_conv_backward = _adapted(
    deform.modulated_deform_conv_backward,
    **{f"grad_{name}": name for name in ("input", "weight", "bias", "offset", "mask")},
)


def _places(names: str, mask_h_idx: Tensor, mask_w_idx: Tensor) -> tuple[Tensor, Tensor]:
    check_axes(names, "mask_h_idx", mask_h_idx, "places")
    check_axes(names, "mask_w_idx", mask_w_idx, mask_h_idx.shape[0])
    check_indices(names, "mask_h_idx", mask_h_idx)
    check_indices(names, "mask_w_idx", mask_w_idx)
    return mask_h_idx.long(), mask_w_idx.long()


def _pixel_numbers(y: Tensor, x: Tensor, height: int, width: int) -> Tensor:
    """A place beyond the image gets -1, which a gather takes for padding."""
    return torch.where((y >= 0) & (y < height) & (x >= 0) & (x < width), y * width + x, -1)


def masked_im2col_forward(
    im: Tensor,
    mask_h_idx: Tensor,
    mask_w_idx: Tensor,
    col: Tensor,
    kernel_h: int,
    kernel_w: int,
    pad_h: int,
    pad_w: int,
) -> None:
    """Copy the window at each place to a column of `col`."""
    names = "masked_im2col_forward features=im"
    check_axes(names, "im", im, 1, "C", "H", "W")
    _, channels, height, width = im.shape
    y, x = _places(names, mask_h_idx, mask_w_idx)
    taps = check_integer(names, "kernel_h", kernel_h, 1) * check_integer(
        names, "kernel_w", kernel_w, 1
    )
    col = check_result(names, "col", col, (channels * taps, y.shape[0]), im)
    tap = torch.arange(taps, device=y.device)[:, None]
    pixels = _pixel_numbers(y - pad_h + tap // kernel_w, x - pad_w + tap % kernel_w, height, width)
    windows = gather_rows(names, im.detach().flatten(2).mT, pixels[None])[0]
    col.unflatten(0, (channels, taps)).copy_(windows.permute(2, 0, 1))


def masked_col2im_forward(
    col: Tensor,
    mask_h_idx: Tensor,
    mask_w_idx: Tensor,
    im: Tensor,
    height: int,
    width: int,
    channels: int,
) -> None:
    """Copy each column of `col` to its place."""
    names = "masked_col2im_forward grad=col"
    y, x = _places(names, mask_h_idx, mask_w_idx)
    check_axes(names, "col", col, check_integer(names, "channels", channels, 0), y.shape[0])
    im = check_result(names, "im", im, (1, channels, height, width), col)
    pixels = _pixel_numbers(y, x, height, width)[None]
    rows = gather_rows_backward(names, col.detach().T[None], pixels, None, None, height * width)
    im.copy_(rows.mT.unflatten(2, (height, width)))
