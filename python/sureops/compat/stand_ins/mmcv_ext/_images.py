"""Regions of feature maps, the focal loss, attention and correlation."""

from typing import Any

from torch import Tensor

from sureops._ops.attention import operators as attention
from sureops._ops.attention.functions import levels_beside
from sureops._ops.flow import operators as flow
from sureops._ops.regions import operators
from sureops.compat._arguments import check_tensor, choose
from sureops.compat.stand_ins import MultiScaleDeformableAttention

from ._results import compute, store

__all__ = [
    "correlation_backward",
    "correlation_forward",
    "ms_deform_attn_backward",
    "ms_deform_attn_forward",
    "roi_align_backward",
    "roi_align_forward",
    "roi_pool_backward",
    "roi_pool_forward",
    "sigmoid_focal_loss_backward",
    "sigmoid_focal_loss_forward",
]

_POOL_MODES = ("max", "avg")
_ALIGN = "output_size=aligned_height,aligned_width input_shape=grad_input"
_POOL = "output_size=pooled_height,pooled_width input_shape=grad_input"
_LOSS = "inputs=input targets=target"


def roi_align_forward(
    input: Tensor,
    rois: Tensor,
    output: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    names = f"roi_align_forward {_ALIGN}"
    arguments = input, rois, (aligned_height, aligned_width), spatial_scale, sampling_ratio, aligned
    if choose(names, "pool_mode", pool_mode, _POOL_MODES) == "avg":
        compute(operators.roi_align, names, *arguments, out=("output", output))
    elif check_tensor(names, "input", input).element_size() > 2:
        winners = {"argmax_y": ("argmax_y", argmax_y), "argmax_x": ("argmax_x", argmax_x)}
        compute(operators.roi_align_max, names, *arguments, out=("output", output), **winners)
    else:  # mmcv keeps the positions in 16 bits too.
        out, y, x = operators.roi_align_max(names, input.detach(), *arguments[1:])
        store(names, input, output=(output, out), argmax_y=(argmax_y, y), argmax_x=(argmax_x, x))


def roi_align_backward(
    grad_output: Tensor,
    rois: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    grad_input: Tensor,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    names = f"roi_align_backward {_ALIGN}"
    shapes = check_tensor(names, "grad_input", grad_input).shape, (aligned_height, aligned_width)
    arguments: tuple[Any, ...] = *shapes, spatial_scale, sampling_ratio, aligned
    operator = operators.roi_align_backward
    if choose(names, "pool_mode", pool_mode, _POOL_MODES) == "max":
        operator, arguments = operators.roi_align_max_backward, (argmax_y, argmax_x, *shapes)
    compute(operator, names, grad_output, rois, *arguments, grad_input=("grad_input", grad_input))


def roi_pool_forward(
    input: Tensor,
    rois: Tensor,
    output: Tensor,
    argmax: Tensor,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
) -> None:
    arguments = input, rois, (pooled_height, pooled_width), spatial_scale, False
    results = {"out": ("output", output), "argmax": ("argmax", argmax)}
    compute(operators.roi_pool, f"roi_pool_forward {_POOL}", *arguments, **results)


def roi_pool_backward(
    grad_output: Tensor,
    rois: Tensor,
    argmax: Tensor,
    grad_input: Tensor,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
) -> None:
    names = f"roi_pool_backward {_POOL}"
    shapes = check_tensor(names, "grad_input", grad_input).shape, (pooled_height, pooled_width)
    arguments = grad_output, rois, argmax, *shapes
    compute(operators.roi_pool_backward, names, *arguments, grad_input=("grad_input", grad_input))


def _loss_arguments(
    input: Tensor, target: Tensor, weight: Any, gamma: float, alpha: float
) -> tuple[Any, ...]:
    is_absent = isinstance(weight, Tensor) and weight.numel() == 0
    return input, target, None if is_absent else weight, alpha, gamma, 0, "none"


def sigmoid_focal_loss_forward(
    input: Tensor, target: Tensor, weight: Tensor, output: Tensor, gamma: float, alpha: float
) -> None:
    names = f"sigmoid_focal_loss_forward {_LOSS}"
    arguments = _loss_arguments(input, target, weight, gamma, alpha)
    compute(operators.class_focal_loss, names, *arguments, out=("output", output))


def sigmoid_focal_loss_backward(
    input: Tensor, target: Tensor, weight: Tensor, grad_input: Tensor, gamma: float, alpha: float
) -> None:
    """Write the bare derivative. The caller multiplies it by the incoming gradient."""
    names = f"sigmoid_focal_loss_backward {_LOSS}"
    ones = check_tensor(names, "input", input).new_ones(()).expand(input.shape)
    arguments = *_loss_arguments(input, target, weight, gamma, alpha), ones
    compute(
        operators.class_focal_loss_backward,
        names,
        *arguments,
        grad_inputs=("grad_input", grad_input),
    )


def ms_deform_attn_forward(
    value: Tensor,
    value_spatial_shapes: Tensor,
    value_level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    im2col_step: int,
) -> Tensor:
    levels = value_spatial_shapes, value_level_start_index
    return MultiScaleDeformableAttention.ms_deform_attn_forward(
        value, *levels, sampling_locations, attention_weights, im2col_step
    )


def ms_deform_attn_backward(
    value: Tensor,
    value_spatial_shapes: Tensor,
    value_level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    grad_output: Tensor,
    grad_value: Tensor,
    grad_sampling_loc: Tensor,
    grad_attn_weight: Tensor,
    im2col_step: int,
) -> None:
    names = "ms_deform_attn_backward"
    levels = levels_beside(names, value, value_spatial_shapes, value_level_start_index)
    compute(
        attention.ms_deform_attn_backward,
        names,
        *(value, *levels, sampling_locations, attention_weights, grad_output),
        grad_value=("grad_value", grad_value),
        grad_sampling_locations=("grad_sampling_loc", grad_sampling_loc),
        grad_attention_weights=("grad_attn_weight", grad_attn_weight),
    )


def correlation_forward(
    input1: Tensor, input2: Tensor, output: Tensor,
    kH: int, kW: int, patchH: int, patchW: int, padH: int, padW: int,
    dilationH: int, dilationW: int, dilation_patchH: int, dilation_patchW: int, dH: int, dW: int,
) -> None:  # fmt: skip
    window = (kH, kW), (patchH, patchW), (dH, dW), (padH, padW), (dilationH, dilationW)
    arguments = input1, input2, *window, (dilation_patchH, dilation_patchW), False
    compute(flow.correlation, "correlation_forward", *arguments, out=("output", output))


def correlation_backward(
    grad_output: Tensor, input1: Tensor, input2: Tensor, grad_input1: Tensor, grad_input2: Tensor,
    kH: int, kW: int, patchH: int, patchW: int, padH: int, padW: int,
    dilationH: int, dilationW: int, dilation_patchH: int, dilation_patchW: int, dH: int, dW: int,
) -> None:  # fmt: skip
    window = (kH, kW), (patchH, patchW), (dH, dW), (padH, padW), (dilationH, dilationW)
    arguments = grad_output, input1, input2, *window, (dilation_patchH, dilation_patchW), False
    results = {
        "grad_input1": ("grad_input1", grad_input1),
        "grad_input2": ("grad_input2", grad_input2),
    }
    compute(flow.correlation_backward, "correlation_backward", *arguments, **results)
