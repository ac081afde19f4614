"""The layer."""

import torch
from torch import Tensor

from sureops._errors import refusal

from .functions import check_position_grad, shift

__all__ = ["Shift"]


class Shift(torch.nn.Module):
    """`shift` with learned positions. It loads the checkpoints of Shift-GCN's layer."""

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
