"""The learned shift of Shift-GCN. docs/operators/shift.md gives its rules."""

from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops.torch._backward import backward_kernel, fake_gradients_of, only
from sureops.torch._kernels import kernels
from sureops.torch._operator import NO_SECOND_DERIVATIVE, Gradient, define, keep

__all__ = ["Shift", "shift"]

_POSITIONS = "Tensor xpos, Tensor ypos, int stride, bool half_frame, str position_grad"


def _check_position_grad(names: str, position_grad: Any) -> None:
    if position_grad not in ("sign", "exact"):
        raise refusal(names, f"position_grad is {position_grad!r}; expected 'sign' or 'exact'")


def _forward(names: str, *args: Any) -> Any:
    result = kernels.shift(names, *args[:-1], True)
    _check_position_grad(names, args[-1])
    return result


def _fake_forward(
    names: str, input: Tensor, xpos: Tensor, ypos: Tensor, stride: int, *_: Any
) -> Tensor:
    if input.dim() != 4:
        raise refusal(names, f"input has shape {tuple(input.shape)}; expected 4-D")
    if stride < 1:
        raise refusal(names, f"stride is {stride}; it must be at least 1")
    batch, channels, frames, joints = input.shape
    return input.new_empty(batch, channels, frames // stride, joints)


def _fake_backward(
    names: str, grad: Tensor, input: Tensor, _: Any, xpos: Tensor, ypos: Tensor, *args: Any
) -> tuple[Tensor, ...]:
    return fake_gradients_of(grad, args[-1], input, xpos, ypos)


shift_backward = define(
    "_shift_backward(str names, Tensor grad_output, Tensor input, Tensor? output, "
    f"{_POSITIONS}, bool[] wanted) -> (Tensor, Tensor, Tensor)",
    backward_kernel(kernels.shift_backward),
    _fake_backward,
    NO_SECOND_DERIVATIVE,
)


class _ShiftGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        keep(ctx, *inputs[1:4])
        ctx.names, ctx.options = inputs[0], inputs[4:]

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        input, xpos, ypos = ctx.saved_tensors
        wanted = list(ctx.needs_input_grad[1:4])
        results = shift_backward(ctx.names, grads[0], input, None, xpos, ypos, *ctx.options, wanted)
        return None, *only(wanted, results)


shift_forward = define(
    f"_shift(str names, Tensor input, {_POSITIONS}) -> Tensor",
    _forward,
    _fake_forward,
    _ShiftGradient,
)


def shift(
    input: Tensor, xpos: Tensor, ypos: Tensor, stride: int = 1, *, position_grad: str = "sign"
) -> Tensor:
    """Move each channel of `input` [N, C, T, V] by `xpos[c]` joints and `ypos[c]` frames.

    The result is [N, C, T // stride, V]. A `stride` above 1 adds half a frame to `ypos`.
    By default `ypos` gets Shift-GCN's fixed step in place of its gradient, and `xpos` gets 0;
    `position_grad="exact"` gives the true gradients.
    """
    result: Tensor = shift_forward("shift", input, xpos, ypos, stride, True, position_grad)
    return result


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
        _check_position_grad("Shift", position_grad)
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
