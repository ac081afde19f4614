"""include/sureops/shift.h as PyTorch operators."""

from torch import Tensor

from sureops._errors import refusal
from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import like
from sureops._torch.operator import define


def _fake(names: str, input: Tensor, stride: int) -> Tensor:
    if input.dim() != 4:
        raise refusal(names, f"input has shape {tuple(input.shape)}; expected 4-D")
    if stride < 1:
        raise refusal(names, f"stride is {stride}; it must be at least 1")
    batch, channels, frames, joints = input.shape
    return input.new_empty(batch, channels, frames // stride, joints)


def _backward(
    names: str,
    grad_out: Tensor,
    input: Tensor,
    xpos: Tensor,
    ypos: Tensor,
    stride: int,
    half_frame: bool,
    position_grad: str,
    needs: dict[str, bool],
) -> dict[str, Tensor]:
    grad_input, grad_xpos, grad_ypos = shift_backward(
        names,
        grad_output=grad_out,
        input=input,
        xpos=xpos,
        ypos=ypos,
        stride=stride,
        half_frame=half_frame,
        position_grad=position_grad,
        grad_input=needs["input"],
        grad_xpos=needs["xpos"],
        grad_ypos=needs["ypos"],
    )
    return {"input": grad_input, "xpos": grad_xpos, "ypos": grad_ypos}


shift = define("shift", _fake, Derivatives(_backward), for_derivatives={"position_grad": str})
shift_backward = define(
    "shift_backward",
    lambda input, xpos, ypos: like(input, xpos, ypos),
    NO_SECOND_DERIVATIVE,
    optional_results=True,
)
