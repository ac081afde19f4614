"""Two extensions had this name: a 2D one, and D3D's earlier releases. `im2col_step` is ignored.

Both take, after their tensors, the kernel, stride, padding and dilation of each axis, then `group`,
`deformable_group` and `im2col_step`. The number of arguments tells the two apart.
"""

import functools
from typing import Any

from torch import Tensor

from sureops._errors import refusal
from sureops.compat import _deform_extensions as extensions
from sureops.compat._missing import not_provided
from sureops.compat.stand_ins import D3D

__all__ = [
    "deform_conv_backward",
    "deform_conv_forward",
    "deform_psroi_pooling_backward",
    "deform_psroi_pooling_forward",
    "modulated_deform_conv_backward",
    "modulated_deform_conv_forward",
]

_INTS_IN_2D, _INTS_IN_3D = 11, 15


def _in_2d(function: str, ints: tuple[int, ...]) -> tuple[str, tuple[int, ...]]:
    if len(ints) != _INTS_IN_2D:
        in_3d = "" if function.startswith("modulated") else f", or {_INTS_IN_3D} in 3D"
        raise refusal(
            function, f"{len(ints)} integers follow the tensors; expected {_INTS_IN_2D}{in_3d}"
        )
    return extensions.spelling(function, "hw"), ints[:-1]


@functools.wraps(D3D.deform_conv_forward, assigned=())  # Keywords are those of the 3D form.
def deform_conv_forward(*args: Any, **kwargs: Any) -> Tensor:
    """Convolve. The tensors are input, weight, bias and offset."""
    if kwargs or len(args) < 4 or len(args) == 4 + _INTS_IN_3D:
        return D3D.deform_conv_forward(*args, **kwargs)
    input, weight, bias, offset = args[:4]
    names, ints = _in_2d("deform_conv_forward", args[4:])
    return extensions.forward(names, (input, offset, weight, bias, None), ints)


@functools.wraps(D3D.deform_conv_backward, assigned=())  # Keywords are those of the 3D form.
def deform_conv_backward(*args: Any, **kwargs: Any) -> list[Tensor]:
    """Return the gradients of input, offset, weight and bias. `grad_output` follows `offset`."""
    if kwargs or len(args) < 5 or len(args) == 5 + _INTS_IN_3D:
        return D3D.deform_conv_backward(*args, **kwargs)
    input, weight, bias, offset, grad_output = args[:5]
    names, ints = _in_2d("deform_conv_backward", args[5:])
    return extensions.backward(names, (input, offset, weight, bias, None), grad_output, ints)[:4]


def modulated_deform_conv_forward(
    input: Tensor, weight: Tensor, bias: Tensor, offset: Tensor, mask: Tensor, *settings: int
) -> Tensor:
    """Convolve in 2D, with each sample weighted by `mask`."""
    names, ints = _in_2d("modulated_deform_conv_forward", settings)
    return extensions.forward(names, (input, offset, weight, bias, mask), ints)


def modulated_deform_conv_backward(
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    offset: Tensor,
    mask: Tensor,
    grad_output: Tensor,
    *settings: int,
) -> list[Tensor]:
    """Return the gradients of input, offset, mask, weight and bias."""
    names, ints = _in_2d("modulated_deform_conv_backward", settings)
    grads = extensions.backward(names, (input, offset, weight, bias, mask), grad_output, ints)
    return [*grads[:2], grads[4], *grads[2:4]]


deform_psroi_pooling_forward = not_provided("DCN.deform_psroi_pooling_forward")
deform_psroi_pooling_backward = not_provided("DCN.deform_psroi_pooling_backward")
