"""Deformable DETR's extension, which is also `groundingdino._C`. Its caller records the graph."""

import torch
from torch import Tensor

from sureops._ops.attention import operators
from sureops._ops.attention.functions import levels_beside

__all__ = ["ms_deform_attn_backward", "ms_deform_attn_forward"]


def ms_deform_attn_forward(
    value: Tensor,
    spatial_shapes: Tensor,
    level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    im2col_step: int,
) -> Tensor:
    names = "ms_deform_attn_forward"
    levels = levels_beside(names, value, spatial_shapes, level_start_index)
    with torch.no_grad():
        out: Tensor = operators.ms_deform_attn(
            names, value, *levels, sampling_locations, attention_weights
        )
    return out


def ms_deform_attn_backward(
    value: Tensor,
    spatial_shapes: Tensor,
    level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    grad_output: Tensor,
    im2col_step: int,
) -> list[Tensor]:
    """Return [grad_value, grad_sampling_locations, grad_attention_weights]."""
    names = "ms_deform_attn_backward"
    levels = levels_beside(names, value, spatial_shapes, level_start_index)
    samples = sampling_locations, attention_weights
    with torch.no_grad():
        return list(operators.ms_deform_attn_backward(names, value, *levels, *samples, grad_output))
