"""include/sureops/boxes3d.h as PyTorch operators."""

import torch
from torch import Tensor

from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import dynamic_size, size, working_dtype
from sureops._torch.operator import define


def _fake_iou(boxes1: Tensor, boxes2: Tensor, aligned: bool) -> Tensor:
    shape = (size(boxes1, 0),) if aligned else (size(boxes1, 0), size(boxes2, 0))
    return boxes1.new_empty(shape, dtype=working_dtype(boxes1, boxes2))


rotated_iou = define("rotated_iou", _fake_iou)
rotated_nms = define(
    "rotated_nms", lambda boxes: boxes.new_empty(dynamic_size(), dtype=torch.int64)
)
points_in_boxes = define(
    "points_in_boxes", lambda points: points.new_empty(points.shape[:-1], dtype=torch.int64)
)
points_in_boxes_mask = define(
    "points_in_boxes_mask",
    lambda points, boxes: points.new_empty(
        (*boxes.shape[:-1], *points.shape[-2:-1]), dtype=torch.bool
    ),
)


def _fake_roiaware(
    features: Tensor, boxes: Tensor, grid: list[int], max_points: int
) -> tuple[Tensor, ...]:
    cells = size(boxes, 0), *grid
    pooled = features.new_empty(*cells, size(features, 1))
    lists = features.new_empty(*cells, 1 + max_points, dtype=torch.int32)
    return pooled, torch.empty_like(pooled, dtype=torch.int32), lists


def _roiaware_backward(
    names: str, grad_pooled: Tensor, argmax: Tensor, lists: Tensor, features: Tensor, reduce: str
) -> dict[str, Tensor]:
    grad = roiaware_pool3d_backward(names, grad_pooled, argmax, lists, features, reduce)
    return {"features": grad}


roiaware_pool3d = define(
    "roiaware_pool3d", _fake_roiaware, Derivatives(_roiaware_backward), optional_results=True
)
roiaware_pool3d_backward = define(
    "roiaware_pool3d_backward",
    lambda features: features.new_empty(features.shape),
    NO_SECOND_DERIVATIVE,
)


def _fake_roipoint(
    points: Tensor, features: Tensor, boxes: Tensor, num_samples: int
) -> tuple[Tensor, Tensor]:
    shape = *boxes.shape[:-1], num_samples, 3 + features.shape[-1]
    pooled = boxes.new_empty(shape, dtype=working_dtype(points, features, boxes))
    return pooled, boxes.new_empty(boxes.shape[:-1], dtype=torch.bool)


roipoint_pool3d = define("roipoint_pool3d", _fake_roipoint)
