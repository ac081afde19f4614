"""The layer."""

import torch
from torch import Tensor

from sureops._errors import refusal

from .functions import check_position_grad, shift

__all__ = ["Shift"]


class Shift(torch.nn.Module):
    """A layer that learns how far to move each channel of a sequence.

    `layer(input)` returns `shift(input, xpos, ypos, stride)`, which takes shape (N, C, T, V) to
    (N, C, T // stride, V). It loads the checkpoints of Shift-GCN's layer.

    Parameters
    ----------
    channel : int
        The number of channels, C.
    stride : int, default 1
        The step between frames.
    init_scale : float, default 3
        `ypos` starts uniformly between `-init_scale` and `init_scale`.
    position_grad : str, default "sign"
        "sign" for Shift-GCN's fixed step, or "exact" for true gradients; see `shift`.

    Attributes
    ----------
    xpos : Parameter
        The displacements along V, of shape (C,). They start within 1e-8 of 0.
    ypos : Parameter
        The displacements along T, of shape (C,).

    Raises
    ------
    InputError
        If `channel` is negative, `stride` is below 1, `init_scale` is negative or not finite, or
        `position_grad` is unknown.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import Shift
    >>> Shift(16, stride=2)(torch.randn(2, 16, 30, 25)).shape
    torch.Size([2, 16, 15, 25])
    """

    def __init__(
        self, channel: int, stride: int = 1, init_scale: float = 3, *, position_grad: str = "sign"
    ) -> None:
        super().__init__()
        for name, value, least in (("channel", channel, 0), ("stride", stride, 1)):
            if not hasattr(value, "__index__") or value < least:
                raise refusal("Shift", f"{name} is {value!r}; expected an int of at least {least}")
        if not hasattr(init_scale, "__float__") or not 0 <= init_scale < float("inf"):
            raise refusal("Shift", f"init_scale is {init_scale!r}; expected a finite number >= 0")
        check_position_grad("Shift", position_grad)
        self.stride, self.init_scale, self.position_grad = int(stride), init_scale, position_grad
        self.xpos = torch.nn.Parameter(torch.empty(channel))
        self.ypos = torch.nn.Parameter(torch.empty(channel))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.uniform_(self.xpos, -1e-8, 1e-8)
        torch.nn.init.uniform_(self.ypos, -self.init_scale, self.init_scale)

    def forward(self, input: Tensor) -> Tensor:
        return shift(input, self.xpos, self.ypos, self.stride, position_grad=self.position_grad)

    def extra_repr(self) -> str:
        return f"{len(self.ypos)}, stride={self.stride}, position_grad={self.position_grad!r}"
