"""Overlap and suppression of 3D boxes, and the points inside them."""

from typing import Any

import torch
from torch import Tensor

from sureops._ops.boxes3d import operators
from sureops.compat._arguments import check_axes, check_tensor
from sureops.compat._box_extensions import LEAST_UNION, pool_cells, pool_reduction
from sureops.compat._out_parameters import compute_into, fill_front

from ._results import check_result, store

__all__ = [
    "iou3d_boxes_overlap_bev_forward",
    "iou3d_nms3d_forward",
    "iou3d_nms3d_normal_forward",
    "points_in_boxes_all_forward",
    "points_in_boxes_cpu_forward",
    "points_in_boxes_part_forward",
    "roiaware_pool3d_backward",
    "roiaware_pool3d_forward",
    "roipoint_pool3d_forward",
]


def iou3d_boxes_overlap_bev_forward(boxes_a: Tensor, boxes_b: Tensor, ans_iou: Tensor) -> None:
    names = "iou3d_boxes_overlap_bev_forward boxes1=boxes_a boxes2=boxes_b"
    check_axes(names, "boxes_a", boxes_a, "n", 7)
    check_axes(names, "boxes_b", boxes_b, "m", 7)
    areas = operators.rotated_iou(
        names, boxes_a.detach(), boxes_b.detach(), False, False, "intersection", 0.0
    )
    store(names, boxes_a, ans_iou=(ans_iou, areas))


def _suppress(
    function: str, boxes: Tensor, keep: Tensor, num_out: Tensor, threshold: float, upright: bool
) -> None:
    names = f"{function} iou_threshold=nms_overlap_thresh"
    check_axes(names, "boxes", boxes, "n", 7)
    keep = check_result(names, "keep", keep, [boxes.shape[0]], boxes, torch.int64)
    num_out = check_result(names, "num_out", num_out, (), num_out, torch.int64)
    kept = operators.rotated_nms(names, boxes, None, threshold, upright, LEAST_UNION)
    fill_front((keep, kept))
    num_out.fill_(kept.shape[0])


def iou3d_nms3d_forward(
    boxes: Tensor, keep: Tensor, num_out: Tensor, nms_overlap_thresh: float
) -> None:
    """`boxes` come best first. Writes the kept rows to the front of `keep`."""
    _suppress("iou3d_nms3d_forward", boxes, keep, num_out, nms_overlap_thresh, upright=False)


def iou3d_nms3d_normal_forward(
    boxes: Tensor, keep: Tensor, num_out: Tensor, nms_overlap_thresh: float
) -> None:
    _suppress("iou3d_nms3d_normal_forward", boxes, keep, num_out, nms_overlap_thresh, upright=True)


def _centred(names: str, name: str, boxes: Any, *axes: str) -> Tensor:
    """Here z is a box's bottom face, and in sureops its centre."""
    check_axes(names, name, boxes, *axes, 7)
    moved = boxes.detach().to(torch.promote_types(boxes.dtype, torch.float32), copy=True)
    moved[..., 2] += moved[..., 5] / 2
    return moved


def points_in_boxes_part_forward(boxes: Tensor, points: Tensor, index: Tensor) -> None:
    names = "points_in_boxes_part_forward"
    check_axes(names, "points", points, "B", "M", 3)
    index = check_result(names, "index", index, points.shape[:2], points, torch.int32)
    index.copy_(
        operators.points_in_boxes(names, points, _centred(names, "boxes", boxes, "B", "T"), 0.0)
    )


def points_in_boxes_all_forward(boxes: Tensor, points: Tensor, flags: Tensor) -> None:
    names = "points_in_boxes_all_forward out=flags"
    boxes = _centred(names, "boxes", boxes, "B", "T")
    check_axes(names, "points", points, "B", "M", 3)
    flags = check_result(
        names, "flags", flags, (*points.shape[:2], boxes.shape[1]), points, torch.int32
    )
    flags.copy_(operators.points_in_boxes_mask(names, points, boxes, 0.0).mT)


def points_in_boxes_cpu_forward(boxes: Tensor, points: Tensor, flags: Tensor) -> None:
    names = "points_in_boxes_cpu_forward"
    boxes = _centred(names, "boxes", boxes, "T")
    check_axes(names, "points", points, "M", 3)
    flags = check_result(
        names, "flags", flags, (boxes.shape[0], points.shape[0]), points, torch.int32
    )
    flags.copy_(operators.points_in_boxes_mask(names, points, boxes, 0.0))


def _check_pooled(names: str, pooled: Tensor, features: Any) -> None:
    """The kernels check its shape, but would convert to any float dtype."""
    features = check_tensor(names, "pts_feature", features)
    check_result(names, "pooled_features", pooled, pooled.shape, features)


def roiaware_pool3d_forward(
    rois: Tensor,
    pts: Tensor,
    pts_feature: Tensor,
    argmax: Tensor,
    pts_idx_of_voxels: Tensor,
    pooled_features: Tensor,
    pool_method: int,
) -> None:
    names = (
        "roiaware_pool3d_forward boxes=rois points=pts features=pts_feature pooled=pooled_features "
        "grid=pooled_features lists=pts_idx_of_voxels"
    )
    check_axes(names, "pooled_features", pooled_features, "N", "X", "Y", "Z", "C")
    check_axes(names, "pts_idx_of_voxels", pts_idx_of_voxels, *pooled_features.shape[:4], "slots")
    _check_pooled(names, pooled_features, pts_feature)
    check_result(names, "argmax", argmax, pooled_features.shape, pooled_features, torch.int32)
    inputs = pts, pts_feature, _centred(names, "rois", rois, "N")
    pool_cells(names, inputs, 0.0, pool_method, pooled_features, argmax, pts_idx_of_voxels)


def roiaware_pool3d_backward(
    pts_idx_of_voxels: Tensor, argmax: Tensor, grad_out: Tensor, grad_in: Tensor, pool_method: int
) -> None:
    names = "roiaware_pool3d_backward grad_pooled=grad_out features=grad_in lists=pts_idx_of_voxels"
    reduce = pool_reduction(names, pool_method)
    with torch.no_grad():
        grad = operators.roiaware_pool3d_backward(
            names, grad_out, argmax, pts_idx_of_voxels, grad_in, reduce
        )
    store(names, grad_out, grad_in=(grad_in, grad))


def roipoint_pool3d_forward(
    xyz: Tensor,
    boxes3d: Tensor,
    pts_feature: Tensor,
    pooled_features: Tensor,
    pooled_empty_flag: Tensor,
) -> None:
    names = (
        "roipoint_pool3d_forward points=xyz boxes=boxes3d features=pts_feature "
        "pooled=pooled_features empty=pooled_empty_flag num_samples=pooled_features.shape[2]"
    )
    boxes = _centred(names, "boxes3d", boxes3d, "B", "N")
    check_axes(names, "pooled_features", pooled_features, "B", "N", "S", "3 + C")
    _check_pooled(names, pooled_features, pts_feature)
    check_result(names, "pooled_empty_flag", pooled_empty_flag, boxes.shape[:2], boxes, torch.int32)
    arguments = xyz, pts_feature, boxes, pooled_features.shape[2], 0.0
    results = {"pooled": pooled_features, "empty": pooled_empty_flag}
    compute_into(operators.roipoint_pool3d, names, *arguments, converts=True, **results)
