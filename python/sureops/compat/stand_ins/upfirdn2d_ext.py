"""StyleGAN2's `upfirdn2d` extension. Its caller builds both derivatives out of it."""

import torch
from torch import Tensor

from sureops._ops.filters import operators

__all__ = ["upfirdn2d"]


def upfirdn2d(
    input: Tensor,
    kernel: Tensor,
    up_x: int,
    up_y: int,
    down_x: int,
    down_y: int,
    pad_x0: int,
    pad_x1: int,
    pad_y0: int,
    pad_y1: int,
) -> Tensor:
    """Resample `input`, which is (B, H, W, C)."""
    settings = up_x, up_y, down_x, down_y, pad_x0, pad_x1, pad_y0, pad_y1
    with torch.no_grad():
        result: Tensor = operators.upfirdn2d("upfirdn2d", input, kernel, *settings, True, True)
    return result
