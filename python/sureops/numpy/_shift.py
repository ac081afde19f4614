"""The learned shift. docs/operators/shift.md gives its rules."""

from numpy.typing import ArrayLike

from sureops.numpy._kernels import Array, kernels

__all__ = ["shift"]


def shift(input: ArrayLike, xpos: ArrayLike, ypos: ArrayLike, stride: int = 1) -> Array:
    """Move each channel of `input` [N, C, T, V] by `xpos[c]` joints and `ypos[c]` frames.

    The result is [N, C, T // stride, V]. A `stride` above 1 adds half a frame to `ypos`.
    """
    result: Array = kernels.shift("shift", input, xpos, ypos, stride, True, True)
    return result
