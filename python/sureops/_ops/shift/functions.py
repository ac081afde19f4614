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
    """Move each channel of a sequence by its own fractional distance, as in Shift-GCN.

    Each plane is interpolated bilinearly, with zeros beyond its edges:

        out[n, c, t, v] = input[n, c](t * stride + ypos[c], v + xpos[c])

    A position that is not finite makes its channel NaN. There is no second derivative.

    Parameters
    ----------
    input : Tensor or ndarray
        Floats of shape (N, C, T, V): batch, channels, frames and joints.
    xpos : Tensor or ndarray
        Each channel's displacement along V, of shape (C,).
    ypos : Tensor or ndarray
        Each channel's displacement along T, of shape (C,).
    stride : int, default 1
        The step between frames. Above 1, half a frame is added to `ypos`, as Shift-GCN's
        checkpoints expect.
    position_grad : str, default "sign"
        "exact" gives the positions their true gradients. "sign" is Shift-GCN's fixed step: `ypos`
        gets 0.01 with the sign of its true gradient, or 0.0001 where that is 0, and `xpos` gets 0.

    Returns
    -------
    out : Tensor or ndarray
        Of shape (N, C, T // stride, V), in the dtype of `input`.

    Raises
    ------
    InputError
        If the shapes disagree, float64 is mixed with another dtype, `stride` is below 1, or
        `position_grad` is unknown.

    See Also
    --------
    Shift : The layer.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import shift
    >>> frames = torch.tensor([10.0, 20, 30]).view(1, 1, 3, 1)
    >>> shift(frames, xpos=torch.zeros(1), ypos=torch.tensor([0.5])).flatten().tolist()
    [15.0, 25.0, 15.0]
    """
    check_position_grad("shift", position_grad)
    options = for_derivatives(position_grad=position_grad)
    return operators.shift("shift", input, xpos, ypos, stride=stride, half_frame=True, **options)
