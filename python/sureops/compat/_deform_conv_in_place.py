"""The five convolution functions that BasicSR, maskrcnn-benchmark and FCOS took from mmdetection.

They write into the caller's tensors. The plain three take width before height, and the modulated
two height first. `columns`, `ones` and `im2col_step` are ignored.
"""

import torch
from torch import Tensor

from sureops.compat import _deform_extensions as extensions
from sureops.compat import _out_parameters as out
from sureops.compat._arguments import check_number

__all__ = [
    "deform_conv_backward_input",
    "deform_conv_backward_parameters",
    "deform_conv_forward",
    "modulated_deform_conv_backward",
    "modulated_deform_conv_forward",
]

_WIDTH_FIRST = (
    "kernel[0]=kH kernel[1]=kW stride[0]=dH stride[1]=dW padding[0]=padH padding[1]=padW "
    "dilation[0]=dilationH dilation[1]=dilationW groups=group offset_groups=deformable_group "
    "grad_output=gradOutput"
)
_MODULATED_FORWARD = extensions.spelling("modulated_deform_conv_forward", "hw")
_MODULATED_BACKWARD = extensions.spelling("modulated_deform_conv_backward", "hw")


def deform_conv_forward(
    input: Tensor, weight: Tensor, offset: Tensor, output: Tensor, columns: Tensor, ones: Tensor,
    kW: int, kH: int, dW: int, dH: int, padW: int, padH: int, dilationW: int, dilationH: int,
    group: int, deformable_group: int, im2col_step: int,
) -> int:  # fmt: skip
    """Fill `output`."""
    names = f"deform_conv_forward {_WIDTH_FIRST}"
    ints = kH, kW, dH, dW, padH, padW, dilationH, dilationW, group, deformable_group
    result = extensions.forward(names, (input, offset, weight, None, None), ints)
    out.check(names, "output", output, result, input=input)
    out.fill((output, result))
    return 1


def deform_conv_backward_input(
    input: Tensor, offset: Tensor, gradOutput: Tensor, gradInput: Tensor, gradOffset: Tensor,
    weight: Tensor, columns: Tensor,
    kW: int, kH: int, dW: int, dH: int, padW: int, padH: int, dilationW: int, dilationH: int,
    group: int, deformable_group: int, im2col_step: int,
) -> int:  # fmt: skip
    """Fill `gradInput` and `gradOffset`."""
    names = f"deform_conv_backward_input {_WIDTH_FIRST}"
    ints = kH, kW, dH, dW, padH, padW, dilationH, dilationW, group, deformable_group
    tensors, wanted = (input, offset, weight, None, None), (True, True, False, False, False)
    grads = extensions.backward(names, tensors, gradOutput, ints, wanted)
    out.check(names, "gradInput", gradInput, grads[0], input=input)
    out.check(names, "gradOffset", gradOffset, grads[1], offset=offset)
    out.fill((gradInput, grads[0]), (gradOffset, grads[1]))
    return 1


def deform_conv_backward_parameters(
    input: Tensor, offset: Tensor, gradOutput: Tensor, gradWeight: Tensor,
    columns: Tensor, ones: Tensor,
    kW: int, kH: int, dW: int, dH: int, padW: int, padH: int, dilationW: int, dilationH: int,
    group: int, deformable_group: int, scale: float, im2col_step: int,
) -> int:  # fmt: skip
    """Add `scale` times the weight's gradient to `gradWeight`."""
    names = f"deform_conv_backward_parameters {_WIDTH_FIRST} weight=gradWeight"
    check_number(names, "scale", scale)
    ints = kH, kW, dH, dW, padH, padW, dilationH, dilationW, group, deformable_group
    # That gradient depends on the weight's shape alone, so `gradWeight` can stand for it.
    tensors, wanted = (input, offset, gradWeight, None, None), (False, False, True, False, False)
    grad = extensions.backward(names, tensors, gradOutput, ints, wanted)[2]
    out.check_target(names, "gradWeight", gradWeight, grad)
    with torch.no_grad():
        gradWeight.add_(grad, alpha=float(scale))
    return 1


def modulated_deform_conv_forward(
    input: Tensor, weight: Tensor, bias: Tensor, ones: Tensor, offset: Tensor, mask: Tensor,
    output: Tensor, columns: Tensor,
    kernel_h: int, kernel_w: int, stride_h: int, stride_w: int, pad_h: int, pad_w: int,
    dilation_h: int, dilation_w: int, group: int, deformable_group: int, with_bias: bool,
) -> None:  # fmt: skip
    """Fill `output`."""
    ints = (
        kernel_h, kernel_w, stride_h, stride_w,
        pad_h, pad_w, dilation_h, dilation_w, group, deformable_group,
    )  # fmt: skip
    tensors = input, offset, weight, bias if with_bias else None, mask
    result = extensions.forward(_MODULATED_FORWARD, tensors, ints)
    out.check(_MODULATED_FORWARD, "output", output, result, input=input)
    out.fill((output, result))


def modulated_deform_conv_backward(
    input: Tensor, weight: Tensor, bias: Tensor, ones: Tensor, offset: Tensor, mask: Tensor,
    columns: Tensor, grad_input: Tensor, grad_weight: Tensor, grad_bias: Tensor,
    grad_offset: Tensor, grad_mask: Tensor, grad_output: Tensor,
    kernel_h: int, kernel_w: int, stride_h: int, stride_w: int, pad_h: int, pad_w: int,
    dilation_h: int, dilation_w: int, group: int, deformable_group: int, with_bias: bool,
) -> None:  # fmt: skip
    """Fill the five gradients; without `with_bias`, all but `grad_bias`."""
    ints = (
        kernel_h, kernel_w, stride_h, stride_w,
        pad_h, pad_w, dilation_h, dilation_w, group, deformable_group,
    )  # fmt: skip
    tensors = input, offset, weight, bias if with_bias else None, mask
    grads = extensions.backward(_MODULATED_BACKWARD, tensors, grad_output, ints)
    targets = grad_input, grad_offset, grad_weight, grad_bias, grad_mask
    pairs = []
    for name, tensor, target, grad in zip(extensions.TENSORS, tensors, targets, grads, strict=True):
        if tensor is not None:
            out.check(_MODULATED_BACKWARD, f"grad_{name}", target, grad, **{name: tensor})
            pairs.append((target, grad))
    out.fill(*pairs)
