"""The learned shift of Shift-GCN. docs/operators/shift.md gives its rules."""

from typing import Any

from sureops._errors import refusal

from ..backend import Array, for_derivatives, public
from . import operators

__all__ = ["shift"]


def check_position_grad(names: str, position_grad: Any) -> None:
    if position_grad not in ("sign", "exact"):
        raise refusal(names, f"position_grad is {position_grad!r}; expected 'sign' or 'exact'")


@public
def shift(
    input: Array, xpos: Array, ypos: Array, stride: int = 1, *, position_grad: str = "sign"
) -> Array:
    """Move each channel of `input` [N, C, T, V] by `xpos[c]` joints and `ypos[c]` frames."""
    check_position_grad("shift", position_grad)
    options = for_derivatives(position_grad=position_grad)
    return operators.shift("shift", input, xpos, ypos, stride=stride, half_frame=True, **options)
