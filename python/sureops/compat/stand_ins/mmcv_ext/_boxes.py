"""Overlap and suppression of upright and rotated boxes in an image."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sureops._ops.boxes3d.operators import rotated_iou, rotated_nms
from sureops._ops.detect import operators as detect
from sureops._ops.regions.operators import box_overlaps, pixel_nms, soft_nms
from sureops.compat._arguments import check_axes, check_tensor, choose, widened
from sureops.compat._out_parameters import fill_front

from ._results import check_result, compute, store

__all__ = ["bbox_overlaps", "box_iou_rotated", "nms", "nms_match", "nms_rotated", "softnms"]

_LEAST_AREA = 1e-14
_PAIRS_AT_A_TIME = 2**22


def _counts_pixels(names: str, offset: Any) -> bool:
    return choose(names, "offset", offset, ("continuous", "whole pixels")) != "continuous"


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    keep: Tensor
    if _counts_pixels("nms", offset):
        keep = pixel_nms("nms", boxes, scores, None, iou_threshold, "score")
    else:
        keep = detect.nms("nms", boxes, scores, None, iou_threshold)
    return keep


def softnms(
    boxes: Tensor,
    scores: Tensor,
    dets: Tensor,
    iou_threshold: float,
    sigma: float,
    min_score: float,
    method: int,
    offset: int,
) -> Tensor:
    """Write each kept box and its lowered score to the next row of `dets`."""
    names = "softnms"
    decay = choose(names, "method", method, ("naive", "linear", "gaussian"))
    settings = iou_threshold, decay, sigma, min_score, _counts_pixels(names, offset)
    check_axes(names, "boxes", boxes, "n", 4)
    dets = check_result(names, "dets", dets, (boxes.shape[0], 5), boxes)
    keep: Tensor
    keep, kept_scores = soft_nms(names, boxes, scores, None, *settings)
    kept = boxes.detach().index_select(0, keep)
    fill_front((dets, torch.cat([kept, kept_scores[:, None].to(kept.dtype)], 1)))
    return keep


def nms_match(dets: Tensor, iou_threshold: float) -> list[list[int]]:
    """Return each kept box with those that it removed, all by falling score."""
    names = "nms_match boxes=dets scores=dets[:,4]"
    check_axes(names, "dets", dets, "n", 5)
    boxes, scores = dets.detach()[:, :4], dets.detach()[:, 4]
    # An IoU reaches the threshold if it is above the number just below that.
    real = np.float64 if dets.dtype == torch.float64 else np.float32
    below = float(np.nextafter(real(iou_threshold), real(-np.inf)))
    keep = detect.nms(names, boxes, scores, None, below)
    groups = {box: [box] for box in keep.tolist()}
    by_score = scores.argsort(descending=True, stable=True).tolist()
    removed = keep.new_tensor([box for box in by_score if box not in groups])
    for part in removed.split(_PAIRS_AT_A_TIME // (len(keep) + 1) + 1) if len(removed) else ():
        is_match = detect.box_iou(names, boxes[part], boxes[keep]) > below
        for box, owner in zip(part.tolist(), keep[is_match.byte().argmax(1)].tolist(), strict=True):
            groups[owner].append(box)
    return list(groups.values())


def bbox_overlaps(
    bboxes1: Tensor, bboxes2: Tensor, ious: Tensor, mode: int, aligned: bool, offset: int
) -> None:
    names = "bbox_overlaps boxes1=bboxes1 boxes2=bboxes2"
    base = choose(names, "mode", mode, ("union", "first"))
    arguments = bboxes1, bboxes2, base, aligned, _counts_pixels(names, offset)
    if check_tensor(names, "bboxes1", bboxes1).dtype in (torch.float32, torch.float64):
        compute(box_overlaps, names, *arguments, out=("ious", ious))
    else:
        store(names, bboxes1, ious=(ious, box_overlaps(names, *arguments)))


def _footprints(boxes: Tensor) -> Tensor:
    """Return the first five columns, with a box that is too small to count made empty."""
    (boxes,) = widened(boxes.detach()[:, :5])
    return boxes.masked_fill(boxes[:, 2:3] * boxes[:, 3:4] < _LEAST_AREA, 0)


def box_iou_rotated(
    boxes1: Tensor, boxes2: Tensor, ious: Tensor, mode_flag: int, aligned: bool
) -> None:
    """`ious` is flat."""
    names = "box_iou_rotated out=ious"
    mode = choose(names, "mode_flag", mode_flag, ("iou", "iof"))
    check_axes(names, "boxes1", boxes1, "n", 5)
    check_axes(names, "boxes2", boxes2, "m", 5)
    shape = (boxes1.shape[0],) if aligned else (boxes1.shape[0], boxes2.shape[0])
    flat = check_result(names, "ious", ious, [math.prod(shape)], boxes1)
    found = rotated_iou(names, _footprints(boxes1), _footprints(boxes2), False, aligned, mode, 0.0)
    flat.copy_(found.flatten())


def nms_rotated(
    dets: Tensor,
    scores: Tensor,
    order: Tensor,
    dets_sorted: Tensor,
    labels: Tensor,
    iou_threshold: float,
    multi_label: int,
) -> Tensor:
    """Visit `dets` in `order`. As in mmcv's own kernels, the labels play no part."""
    names = "nms_rotated boxes=dets src=dets index=order"
    check_axes(names, "dets", dets, "n", 6 if multi_label else 5)
    check_axes(names, "scores", scores, dets.shape[0])
    check_axes(names, "order", order, dets.shape[0])
    boxes = detect.gather(names, _footprints(dets), 0, order[:, None].expand(-1, 5))
    return order.long()[rotated_nms(names, boxes, None, iou_threshold, False, 0.0)]
