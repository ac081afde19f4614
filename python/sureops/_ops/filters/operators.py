"""include/sureops/filters.h as PyTorch operators. Their derivatives are these operators again."""

from torch import Size, Tensor

from sureops._errors import refusal
from sureops._torch.autograd import Derivatives
from sureops._torch.fakes import size, working_dtype
from sureops._torch.operator import define

_Axis = tuple[int, int, int, int]  # up, down, pad0, pad1


def _axes(
    up_x: int,
    up_y: int,
    down_x: int,
    down_y: int,
    pad_x0: int,
    pad_x1: int,
    pad_y0: int,
    pad_y1: int,
) -> tuple[_Axis, _Axis]:
    """In the order of the tensor's axes."""
    return (up_y, down_y, pad_y0, pad_y1), (up_x, down_x, pad_x0, pad_x1)


def _filtered(
    names: str, input: Tensor, kernel: Tensor, y: _Axis, x: _Axis, flip: bool, channels_last: bool
) -> Tensor:
    settings = x[0], y[0], x[1], y[1], *x[2:], *y[2:]
    out: Tensor = upfirdn2d(names, input, kernel, *settings, flip, channels_last)
    return out


def _fake_upfirdn2d(
    names: str,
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
    channels_last: bool,
) -> Tensor:
    if input.dim() != 4 or kernel.dim() != 2 or down_x < 1 or down_y < 1:
        raise refusal(
            names,
            f"{{input}} has shape {tuple(input.shape)} and {{kernel}} {tuple(kernel.shape)}, with "
            f"{{down_x}} {down_x} and {{down_y}} {down_y}; expected 4-D, 2-D and positive factors",
        )
    shape, y = list(input.shape), 1 if channels_last else 2
    shape[y] = (shape[y] * up_y + pad_y0 + pad_y1 - kernel.shape[0]) // down_y + 1
    shape[y + 1] = (shape[y + 1] * up_x + pad_x0 + pad_x1 - kernel.shape[1]) // down_x + 1
    return input.new_empty(shape)


def _adjoint(axis: _Axis, taps: int, length: int, out_length: int) -> _Axis:
    up, down, pad0, _ = axis
    return down, up, taps - pad0 - 1, (length - 1) * up - out_length * down + pad0 + 1


def _upfirdn2d_backward(
    names: str,
    grad_out: Tensor,
    input_shape: Size,
    kernel: Tensor,
    axes: tuple[_Axis, _Axis],
    flip: bool,
    channels_last: bool,
) -> dict[str, Tensor]:
    first = 1 if channels_last else 2
    y, x = (
        _adjoint(axes[a], kernel.shape[a], input_shape[first + a], grad_out.shape[first + a])
        for a in range(2)
    )
    return {"input": _filtered(names, grad_out, kernel.detach(), y, x, not flip, channels_last)}


def _upfirdn2d_jvp(
    names: str,
    tangent_input: Tensor,
    kernel: Tensor,
    axes: tuple[_Axis, _Axis],
    flip: bool,
    channels_last: bool,
) -> Tensor:
    return _filtered(names, tangent_input, kernel, *axes, flip, channels_last)


upfirdn2d = define(
    "upfirdn2d",
    _fake_upfirdn2d,
    Derivatives(_upfirdn2d_backward, _upfirdn2d_jvp, shared={"axes": _axes}),
)


def _signs(reference: Tensor | None, out: Tensor) -> Tensor:
    """The derivatives are piecewise constant in what decides the slope."""
    return (out if reference is None else reference).detach()


def _bias_act_backward(
    names: str,
    grad_out: Tensor,
    signs: Tensor,
    negative_slope: float,
    scale: float,
    needs: dict[str, bool],
) -> dict[str, Tensor]:
    wanted = needs["input"], needs["bias"]
    grads = bias_act_backward(names, grad_out, signs, negative_slope, scale, *wanted)
    return dict(zip(("input", "bias"), grads, strict=True))


def _bias_act_jvp(
    names: str,
    tangent_input: Tensor,
    tangent_bias: Tensor | None,
    signs: Tensor,
    negative_slope: float,
    scale: float,
) -> Tensor:
    out: Tensor = bias_act(names, tangent_input, tangent_bias, signs, negative_slope, scale)
    return out


def _fake_bias_act_backward(grad_output: Tensor) -> tuple[Tensor, Tensor]:
    grad_bias = grad_output.new_empty(size(grad_output, 1), dtype=working_dtype(grad_output))
    return grad_output.new_empty(grad_output.shape), grad_bias


def _bias_act_double_backward(
    names: str,
    grad_grad_input: Tensor,
    grad_grad_bias: Tensor,
    reference: Tensor,
    negative_slope: float,
    scale: float,
    wanted: list[bool],
) -> dict[str, Tensor]:
    input = grad_grad_input if wanted[0] else grad_grad_input.new_zeros(()).expand(reference.shape)
    bias = grad_grad_bias if wanted[1] else None
    return {"grad_output": bias_act(names, input, bias, reference, negative_slope, scale)}


def _bias_act_backward_jvp(
    names: str,
    tangent_grad_output: Tensor,
    reference: Tensor,
    negative_slope: float,
    scale: float,
    wanted: list[bool],
) -> tuple[Tensor | None, ...]:
    arguments = tangent_grad_output, reference, negative_slope, scale
    return tuple(bias_act_backward(names, *arguments, *wanted))


bias_act = define(
    "bias_act",
    lambda input: input.new_empty(input.shape),
    Derivatives(
        _bias_act_backward,
        _bias_act_jvp,
        unused=lambda reference: () if reference is None else ("out",),
        shared={"signs": _signs},
    ),
)
bias_act_backward = define(
    "bias_act_backward",
    _fake_bias_act_backward,
    Derivatives(_bias_act_double_backward, _bias_act_backward_jvp),
    optional_results=True,
)
