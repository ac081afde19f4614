"""Rotated IoU and NMS, as OpenPCDet and CenterPoint spell them. Any name takes any device."""

from torch import Tensor

from sureops._errors import refusal
from sureops._ops.boxes3d.operators import rotated_iou, rotated_nms
from sureops.compat._arguments import check_axes, check_indices
from sureops.compat._box_extensions import LEAST_UNION
from sureops.compat._out_parameters import compute_into, fill_front

__all__ = [
    "boxes_aligned_iou_bev_cpu",
    "boxes_aligned_overlap_bev_gpu",
    "boxes_iou_bev_cpu",
    "boxes_iou_bev_gpu",
    "boxes_overlap_bev_gpu",
    "nms_gpu",
    "nms_normal_gpu",
    "paired_boxes_overlap_bev_gpu",
]


def _compare(function: str, a: Tensor, b: Tensor, out: Tensor, mode: str, aligned: bool) -> int:
    names = f"iou3d_nms_cuda.{function} boxes1=boxes_a boxes2=boxes_b"
    check_axes(names, "boxes_a", a, "N", 7)
    check_axes(names, "boxes_b", b, "M", 7)
    if aligned and getattr(out, "ndim", 0) == 2:
        check_axes(names, "out", out, a.shape[0], 1)
        out = out[:, 0]
    else:
        check_axes(names, "out", out, *((a.shape[0],) if aligned else (a.shape[0], b.shape[0])))
    compute_into(
        rotated_iou, names, a, b, False, aligned, mode, LEAST_UNION, converts=True, out=out
    )
    return 1


def boxes_overlap_bev_gpu(boxes_a: Tensor, boxes_b: Tensor, out: Tensor) -> int:
    return _compare("boxes_overlap_bev_gpu", boxes_a, boxes_b, out, "intersection", False)


def boxes_iou_bev_gpu(boxes_a: Tensor, boxes_b: Tensor, out: Tensor) -> int:
    return _compare("boxes_iou_bev_gpu", boxes_a, boxes_b, out, "iou", False)


def boxes_iou_bev_cpu(boxes_a: Tensor, boxes_b: Tensor, out: Tensor) -> int:
    return _compare("boxes_iou_bev_cpu", boxes_a, boxes_b, out, "iou", False)


def boxes_aligned_overlap_bev_gpu(boxes_a: Tensor, boxes_b: Tensor, out: Tensor) -> int:
    return _compare("boxes_aligned_overlap_bev_gpu", boxes_a, boxes_b, out, "intersection", True)


def paired_boxes_overlap_bev_gpu(boxes_a: Tensor, boxes_b: Tensor, out: Tensor) -> int:
    return _compare("paired_boxes_overlap_bev_gpu", boxes_a, boxes_b, out, "intersection", True)


def boxes_aligned_iou_bev_cpu(boxes_a: Tensor, boxes_b: Tensor, out: Tensor) -> int:
    return _compare("boxes_aligned_iou_bev_cpu", boxes_a, boxes_b, out, "iou", True)


def _suppress(function: str, boxes: Tensor, keep: Tensor, thresh: float, upright: bool) -> int:
    names = f"iou3d_nms_cuda.{function} iou_threshold=thresh"
    check_axes(names, "boxes", boxes, "N", 7)
    check_axes(names, "keep", keep, "N")
    check_indices(names, "keep", keep)
    if keep.shape[0] < boxes.shape[0]:
        raise refusal(
            names, f"keep has {len(keep)} entries; it needs one for each of {len(boxes)} boxes"
        )
    kept: Tensor = rotated_nms(names, boxes, None, thresh, upright, LEAST_UNION)
    fill_front((keep, kept))
    return kept.shape[0]


def nms_gpu(boxes: Tensor, keep: Tensor, thresh: float) -> int:
    """`boxes` come best first. Writes the kept rows to the front of `keep`, and counts them."""
    return _suppress("nms_gpu", boxes, keep, thresh, upright=False)


def nms_normal_gpu(boxes: Tensor, keep: Tensor, thresh: float) -> int:
    """The same, with every heading taken as 0."""
    return _suppress("nms_normal_gpu", boxes, keep, thresh, upright=True)
