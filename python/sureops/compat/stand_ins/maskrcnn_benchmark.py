"""The `_C` of maskrcnn-benchmark, FCOS and faster-rcnn.pytorch. Its callers record the graph."""

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._ops.regions import operators
from sureops._torch.modes import is_eager
from sureops.compat._deform_conv_in_place import (
    deform_conv_backward_input,
    deform_conv_backward_parameters,
    deform_conv_forward,
    modulated_deform_conv_backward,
    modulated_deform_conv_forward,
)
from sureops.compat._missing import not_provided

__all__ = [
    "deform_conv_backward_input",
    "deform_conv_backward_parameters",
    "deform_conv_forward",
    "deform_psroi_pooling_backward",
    "deform_psroi_pooling_forward",
    "ml_nms",
    "modulated_deform_conv_backward",
    "modulated_deform_conv_forward",
    "nms",
    "roi_align_backward",
    "roi_align_forward",
    "roi_pool_backward",
    "roi_pool_forward",
    "sigmoid_focalloss_backward",
    "sigmoid_focalloss_forward",
]

deform_psroi_pooling_forward = not_provided("deform_psroi_pooling_forward")
deform_psroi_pooling_backward = not_provided("deform_psroi_pooling_backward")

_BINS = "output_size=pooled_h,pooled_w grad_output=grad input_shape=N,C,H,W"
_LOSS = "inputs=logits grad_output=d_losses"


def _suppress(
    name: str, dets: Tensor, scores: Tensor, labels: Tensor | None, threshold: float
) -> Tensor:
    if isinstance(dets, Tensor) and is_eager((dets,)) and dets.numel() == 0:
        return dets.new_empty(0, dtype=torch.int64)
    names = f"{name} boxes=dets idxs=labels iou_threshold=threshold"
    keep: Tensor = operators.pixel_nms(names, dets, scores, labels, threshold, "index")
    return keep


def nms(dets: Tensor, scores: Tensor, threshold: float) -> Tensor:
    return _suppress("nms", dets, scores, None, threshold)


def ml_nms(dets: Tensor, scores: Tensor, labels: Tensor, threshold: float) -> Tensor:
    return _suppress("ml_nms", dets, scores, labels, threshold)


def roi_align_forward(
    input: Tensor,
    rois: Tensor,
    spatial_scale: float,
    pooled_h: int,
    pooled_w: int,
    sampling_ratio: int,
) -> Tensor:
    settings = (pooled_h, pooled_w), spatial_scale, sampling_ratio
    with torch.no_grad():
        out: Tensor = operators.roi_align(f"roi_align_forward {_BINS}", input, rois, *settings)
    return out


def roi_align_backward(
    grad: Tensor,
    rois: Tensor,
    spatial_scale: float,
    pooled_h: int,
    pooled_w: int,
    batch_size: int,
    channels: int,
    height: int,
    width: int,
    sampling_ratio: int,
) -> Tensor:
    shapes = (batch_size, channels, height, width), (pooled_h, pooled_w)
    with torch.no_grad():
        grad_input: Tensor = operators.roi_align_backward(
            f"roi_align_backward {_BINS}", grad, rois, *shapes, spatial_scale, sampling_ratio
        )
    return grad_input


def roi_pool_forward(
    input: Tensor, rois: Tensor, spatial_scale: float, pooled_h: int, pooled_w: int
) -> tuple[Tensor, Tensor]:
    """Return (output, argmax)."""
    settings = (pooled_h, pooled_w), spatial_scale, True
    with torch.no_grad():
        output, argmax = operators.roi_pool(f"roi_pool_forward {_BINS}", input, rois, *settings)
    return output, argmax


def roi_pool_backward(
    grad: Tensor,
    input: Tensor,
    rois: Tensor,
    argmax: Tensor,
    spatial_scale: float,
    pooled_h: int,
    pooled_w: int,
    batch_size: int,
    channels: int,
    height: int,
    width: int,
) -> Tensor:
    shapes = (batch_size, channels, height, width), (pooled_h, pooled_w)
    with torch.no_grad():
        grad_input: Tensor = operators.roi_pool_backward(
            f"roi_pool_backward {_BINS}", grad, rois, argmax, *shapes
        )
    return grad_input


def _loss_names(name: str, logits: Tensor, num_classes: int) -> str:
    if isinstance(logits, Tensor) and logits.dim() == 2 and logits.shape[1] != num_classes:
        shape = tuple(logits.shape)
        raise refusal(
            name, f"num_classes is {num_classes}, but logits has shape {shape}; expected {shape[1]}"
        )
    return f"{name} {_LOSS}"


def sigmoid_focalloss_forward(
    logits: Tensor, targets: Tensor, num_classes: int, gamma: float, alpha: float
) -> Tensor:
    names = _loss_names("sigmoid_focalloss_forward", logits, num_classes)
    with torch.no_grad():
        losses: Tensor = operators.class_focal_loss(
            names, logits, targets, None, alpha, gamma, first_class=1, reduction="none"
        )
    return losses


def sigmoid_focalloss_backward(
    logits: Tensor, targets: Tensor, d_losses: Tensor, num_classes: int, gamma: float, alpha: float
) -> Tensor:
    names = _loss_names("sigmoid_focalloss_backward", logits, num_classes)
    with torch.no_grad():
        d_logits: Tensor = operators.class_focal_loss_backward(
            *(names, logits, targets, None, alpha, gamma),
            first_class=1,
            reduction="none",
            grad_output=d_losses,
        )
    return d_logits
