"""include/sureops/regions.h as PyTorch operators."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import dynamic_size, like, size, working_dtype
from sureops._torch.operator import define


def _fake_rois(names: str, boxes: list[Tensor]) -> Tensor:
    if not boxes:
        raise refusal(names, "{boxes} is an empty list; expected one for each image")
    dtype = working_dtype(boxes[0])
    return boxes[0].new_empty(sum(size(part, 0) for part in boxes), 5, dtype=dtype)


boxes_to_rois = define("boxes_to_rois", _fake_rois)


def _fake_bins(names: str, input: Tensor, rois: Tensor, output_size: list[int]) -> Tensor:
    if len(output_size) != 2 or any(side < 1 for side in output_size):
        raise refusal(names, f"{{output_size}} is {output_size}; expected two sizes of at least 1")
    return input.new_empty(size(rois, 0), size(input, 1), *output_size)


def _fake_map(grad_output: Tensor, input_shape: list[int]) -> Tensor:
    return grad_output.new_empty(input_shape)


def _align_backward(
    names: str,
    grad_out: Tensor,
    input_shape: Sequence[int],
    rois: Tensor,
    output_size: list[int],
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> dict[str, Tensor]:
    settings = output_size, spatial_scale, sampling_ratio, aligned
    return {"input": roi_align_backward(names, grad_out, rois, list(input_shape), *settings)}


# RoIAlign is linear, so it and its adjoint give all derivatives of both.


def _align_jvp(
    names: str,
    tangent_input: Tensor,
    rois: Tensor,
    output_size: list[int],
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> Any:
    settings = output_size, spatial_scale, sampling_ratio, aligned
    return roi_align(names, tangent_input, rois, *settings)


def _adjoint_backward(
    names: str,
    grad_grad_input: Tensor,
    rois: Tensor,
    output_size: list[int],
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> dict[str, Tensor]:
    settings = output_size, spatial_scale, sampling_ratio, aligned
    return {"grad_output": roi_align(names, grad_grad_input, rois, *settings)}


def _adjoint_jvp(
    names: str,
    tangent_grad_output: Tensor,
    rois: Tensor,
    input_shape: list[int],
    output_size: list[int],
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> Any:
    settings = output_size, spatial_scale, sampling_ratio, aligned
    return roi_align_backward(names, tangent_grad_output, rois, input_shape, *settings)


roi_align = define("roi_align", _fake_bins, Derivatives(_align_backward, _align_jvp))
roi_align_backward = define(
    "roi_align_backward", _fake_map, Derivatives(_adjoint_backward, _adjoint_jvp)
)


def _fake_maxima(
    names: str, input: Tensor, rois: Tensor, output_size: list[int]
) -> tuple[Tensor, ...]:
    out = _fake_bins(names, input, rois, output_size)
    return out, *(torch.empty_like(out, dtype=working_dtype(input)) for _ in "yx")


def _maxima_backward(
    names: str,
    grad_out: Tensor,
    input_shape: Sequence[int],
    rois: Tensor,
    output_size: list[int],
    argmax_y: Tensor,
    argmax_x: Tensor,
) -> dict[str, Tensor]:
    shapes = list(input_shape), output_size
    return {"input": roi_align_max_backward(names, grad_out, rois, argmax_y, argmax_x, *shapes)}


roi_align_max = define("roi_align_max", _fake_maxima, Derivatives(_maxima_backward))
roi_align_max_backward = define("roi_align_max_backward", _fake_map, NO_SECOND_DERIVATIVE)


def _fake_pool(
    names: str, input: Tensor, rois: Tensor, output_size: list[int]
) -> tuple[Tensor, Tensor]:
    out = _fake_bins(names, input, rois, output_size)
    return out, torch.empty_like(out, dtype=torch.int32)


def _pool_backward(
    names: str,
    grad_out: Tensor,
    input_shape: Sequence[int],
    rois: Tensor,
    output_size: list[int],
    argmax: Tensor,
) -> dict[str, Tensor]:
    shapes = list(input_shape), output_size
    return {"input": roi_pool_backward(names, grad_out, rois, argmax, *shapes)}


roi_pool = define("roi_pool", _fake_pool, Derivatives(_pool_backward))
roi_pool_backward = define("roi_pool_backward", _fake_map, NO_SECOND_DERIVATIVE)

pixel_nms = define("pixel_nms", lambda boxes: boxes.new_empty(dynamic_size(), dtype=torch.int64))


def _fake_soft_nms(boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    keep = boxes.new_empty(dynamic_size(), dtype=torch.int64)
    return keep, torch.empty_like(keep, dtype=working_dtype(boxes, scores))


def _fake_overlaps(boxes1: Tensor, boxes2: Tensor, aligned: bool) -> Tensor:
    shape = (size(boxes1, 0),) if aligned else (size(boxes1, 0), size(boxes2, 0))
    return boxes1.new_empty(shape, dtype=working_dtype(boxes1))


soft_nms = define("soft_nms", _fake_soft_nms)
box_overlaps = define("box_overlaps", _fake_overlaps)


def _fake_loss(inputs: Tensor, reduction: str) -> Tensor:
    return inputs.new_empty(inputs.shape if reduction == "none" else ())


def _dense_loss_backward(
    names: str,
    grad_out: Tensor,
    inputs: Tensor,
    targets: Tensor,
    alpha: float,
    gamma: float,
    reduction: str,
    needs: dict[str, bool],
) -> dict[str, Tensor]:
    grad_inputs, grad_targets = sigmoid_focal_loss_backward(
        *(names, inputs, targets, alpha, gamma, reduction, grad_out),
        grad_inputs=needs["inputs"],
        grad_targets=needs["targets"],
    )
    return {"inputs": grad_inputs, "targets": grad_targets}


sigmoid_focal_loss = define("sigmoid_focal_loss", _fake_loss, Derivatives(_dense_loss_backward))
sigmoid_focal_loss_backward = define(
    "sigmoid_focal_loss_backward",
    lambda inputs, targets: like(inputs, targets),
    NO_SECOND_DERIVATIVE,
    optional_results=True,
)


def _class_loss_backward(
    names: str,
    grad_out: Tensor,
    inputs: Tensor,
    targets: Tensor,
    weight: Tensor | None,
    alpha: float,
    gamma: float,
    first_class: int,
    reduction: str,
) -> dict[str, Tensor]:
    settings = alpha, gamma, first_class, reduction
    return {
        "inputs": class_focal_loss_backward(names, inputs, targets, weight, *settings, grad_out)
    }


class_focal_loss = define("class_focal_loss", _fake_loss, Derivatives(_class_loss_backward))
class_focal_loss_backward = define(
    "class_focal_loss_backward", lambda inputs: like(inputs)[0], NO_SECOND_DERIVATIVE
)
