"""FlowNet2's correlation. `rbot1`, `rbot2` and `corr_multiply` are ignored."""

from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._numbers import whole_number
from sureops._ops.flow.operators import correlation, correlation_backward
from sureops.compat import _out_parameters as out

__all__ = ["backward", "forward"]


def _settings(names: str, input1: Tensor, *ints: int) -> tuple[tuple[Any, ...], tuple[int, ...]]:
    """Return the native operator's settings, and the shape of its result."""
    pad = whole_number(names, "pad_size", ints[0], least=0)
    kernel = whole_number(names, "kernel_size", ints[1])
    reach = whole_number(names, "max_displacement", ints[2], least=0)
    stride, step = whole_number(names, "stride1", ints[3]), whole_number(names, "stride2", ints[4])
    if kernel % 2 == 0:
        raise refusal(names, f"kernel_size is {kernel}; it must be odd")
    radius, patch, sizes = kernel // 2, 2 * (reach // step) + 1, getattr(input1, "shape", ())
    pixels = [-((2 * (radius + reach - pad) - size) // stride) for size in sizes[2:]]
    if len(sizes) == 4 and min(pixels) < 1:
        raise refusal(
            names,
            f"input1 has shape {tuple(sizes)}; with pad_size {pad}, kernel_size {kernel} and "
            f"max_displacement {reach} no output pixel is left",
        )
    # The first window is centred on pixel reach - pad, but the count allows for its radius too.
    edges = [pad - reach + radius, pad - reach - radius] * 2
    settings = [kernel] * 2, [patch] * 2, [stride] * 2, edges, [1, 1], [step] * 2, True
    return settings, (*sizes[:1], patch, patch, *pixels)


def forward(
    input1: Tensor, input2: Tensor, rbot1: Tensor, rbot2: Tensor, output: Tensor,
    pad_size: int, kernel_size: int, max_displacement: int, stride1: int, stride2: int,
    corr_multiply: int,
) -> int:  # fmt: skip
    """Resize `output` to (N, displacements, Ho, Wo), and fill it."""
    names = "correlation_cuda.forward"
    ints = pad_size, kernel_size, max_displacement, stride1, stride2
    with torch.no_grad():
        result = correlation(names, input1, input2, *_settings(names, input1, *ints)[0])
    out.check_target(names, "output", output, result)
    out.resize_and_fill((output, result.flatten(1, 2)))
    return 1


def backward(
    input1: Tensor, input2: Tensor, rbot1: Tensor, rbot2: Tensor,
    grad_output: Tensor, grad_input1: Tensor, grad_input2: Tensor,
    pad_size: int, kernel_size: int, max_displacement: int, stride1: int, stride2: int,
    corr_multiply: int,
) -> int:  # fmt: skip
    """Resize `grad_input1` and `grad_input2`, and fill them."""
    names = "correlation_cuda.backward"
    ints = pad_size, kernel_size, max_displacement, stride1, stride2
    settings, shape = _settings(names, input1, *ints)
    with torch.no_grad():
        if isinstance(grad_output, Tensor) and len(shape) == 5:  # Or the kernel refuses the call.
            expected = shape[0], shape[1] * shape[2], *shape[3:]
            out.check_shape(names, "grad_output", grad_output, expected, input1=input1)
            grad_output = grad_output.view(shape)
        grad1, grad2 = correlation_backward(names, grad_output, input1, input2, *settings)
    out.check_target(names, "grad_input1", grad_input1, grad1)
    out.check_target(names, "grad_input2", grad_input2, grad2)
    out.resize_and_fill((grad_input1, grad1), (grad_input2, grad2))
    return 1
