"""StyleGAN2's `fused` extension. Its caller builds both derivatives out of this one function."""

from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._ops.filters.operators import bias_act
from sureops.compat._out_parameters import check_shape

__all__ = ["fused_bias_act"]

_NAMES = "fused_bias_act reference=refer negative_slope=alpha"
_LINEAR, _LEAKY_RELU = 1, 3


def _unless_empty(tensor: Any) -> Any:
    return None if isinstance(tensor, Tensor) and tensor.numel() == 0 else tensor


def fused_bias_act(
    input: Tensor, bias: Tensor, refer: Tensor, act: int, grad: int, alpha: float, scale: float
) -> Tensor:
    """Return the activation, or its derivative of order `grad` at `refer` times input + bias."""
    if act not in (_LINEAR, _LEAKY_RELU):
        raise refusal(_NAMES, f"act is {act!r}; expected 1 (linear) or 3 (leaky ReLU)")
    if grad not in (0, 1, 2):
        raise refusal(_NAMES, f"grad is {grad!r}; expected 0, 1 or 2")
    signs, slope = _unless_empty(refer), alpha if act == _LEAKY_RELU else 1.0
    if grad == 0 and signs is not None:
        if isinstance(input, Tensor) and isinstance(refer, Tensor):
            check_shape(_NAMES, "refer", refer, input.shape, input=input)
        signs = None
    if grad == 1 and signs is None:  # It reads as 0.
        slope, scale = 1.0, scale * slope
    with torch.no_grad():
        result: Tensor = bias_act(_NAMES, input, _unless_empty(bias), signs, slope, scale)
    return result.zero_() if grad == 2 else result
