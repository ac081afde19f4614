"""FlowNet2's norm over channels."""

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._ops.flow.operators import channel_norm, channel_norm_backward
from sureops.compat import _out_parameters as out

__all__ = ["backward", "forward"]


def _names(function: str, norm_deg: int) -> str:
    names = f"channelnorm_cuda.{function} input=input1"
    if norm_deg != 2:
        raise refusal(names, f"norm_deg is {norm_deg!r}; it must be 2")
    return names


def forward(input1: Tensor, output: Tensor, norm_deg: int) -> int:
    """Fill `output`."""
    names = _names("forward", norm_deg)
    with torch.no_grad():
        result = channel_norm(names, input1)
    out.check(names, "output", output, result, input1=input1)
    out.fill((output, result))
    return 1


def backward(
    input1: Tensor, output: Tensor, grad_output: Tensor, grad_input1: Tensor, norm_deg: int
) -> int:
    """Fill `grad_input1`."""
    names = _names("backward", norm_deg)
    with torch.no_grad():
        grad = channel_norm_backward(names, grad_output, input1, output)
    out.check(names, "grad_input1", grad_input1, grad, input1=input1)
    out.fill((grad_input1, grad))
    return 1
