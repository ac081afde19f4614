"""The registered operators, which follow the C functions."""

from typing import Any

from torch import Tensor

from sureops._errors import refusal
from sureops.torch._backward import backward_kernel, fake_gradients_of, only
from sureops.torch._kernels import kernels
from sureops.torch._operator import NO_SECOND_DERIVATIVE, Gradient, define, keep

_PARAMETERS = (
    "str names, Tensor input, Tensor offset, Tensor weight, Tensor? bias, Tensor? mask, int axes, "
    "int[] stride, int[] padding, int[] dilation, int[] kernel, int? groups, int? offset_groups"
)
_TENSORS = slice(1, 6)


def _fake_result(names: str, input: Tensor, offset: Tensor, weight: Tensor, *rest: Any) -> Tensor:
    axes, stride, padding, dilation = rest[2:6]
    if {input.dim() - 2, weight.dim() - 2, len(stride), len(padding), len(dilation)} != {axes}:
        raise refusal(
            names,
            f"{{input}} has shape {tuple(input.shape)} and {{weight}} {tuple(weight.shape)}, with "
            f"{{stride}} {stride}, {{padding}} {padding} and {{dilation}} {dilation}; "
            f"expected {axes} spatial axes in each",
        )
    # The kernel refuses an offset of another size than the result.
    return input.new_empty(input.shape[0], weight.shape[0], *offset.shape[2:])


_deform_conv_backward = define(
    f"_deform_conv_backward({_PARAMETERS}, Tensor grad_output, str rim, bool[] wanted)"
    " -> (Tensor, Tensor, Tensor, Tensor, Tensor)",
    backward_kernel(kernels.deform_conv_backward),
    lambda *args: fake_gradients_of(args[1], args[-1], *args[_TENSORS]),
    NO_SECOND_DERIVATIVE,
)


def gradients(
    arguments: tuple[Any, ...], grad_output: Tensor, rim: str, wanted: list[bool]
) -> list[Any]:
    """Return the gradients of input, offset, weight, bias and mask; None where not `wanted`."""
    return only(wanted, _deform_conv_backward(*arguments, grad_output, rim, wanted))


class _ConvGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        keep(ctx, *inputs[_TENSORS])
        ctx.names, ctx.settings = inputs[0], inputs[_TENSORS.stop :]

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        arguments = (ctx.names, *ctx.saved_tensors, *ctx.settings)
        return None, *gradients(arguments, grads[0], "inside", list(ctx.needs_input_grad[_TENSORS]))


deform_conv = define(
    f"_deform_conv({_PARAMETERS}) -> Tensor",
    lambda *args: kernels.deform_conv(*args, True),
    _fake_result,
    _ConvGradient,
)
