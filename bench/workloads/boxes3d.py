"""Rotated IoU and NMS beside torchvision and OpenCV; points in boxes beside plain PyTorch."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import Contest, Workload, peer, with_backward


def cars(count: int, centres: int = 100) -> Tensor:
    """Detections, which gather round objects that each have about 100 square metres."""
    side = 10 * centres**0.5
    objects = torch.rand(centres, 7) * torch.tensor([side, side, 0, 0, 0, 0, 6.28])
    boxes = objects[torch.randint(centres, (count,))] + torch.tensor([0, 0, 0, 3.9, 1.6, 1.5, 0])
    return boxes + torch.randn(count, 7) * torch.tensor([1, 1, 0.2, 0.4, 0.2, 0.2, 0.4]) / 2


def _in_degrees(boxes: Tensor) -> Tensor:
    return torch.cat([boxes[:, [0, 1, 3, 4]], boxes[:, 6:].rad2deg()], 1)


def _mostly_close(ours: Tensor, theirs: Tensor) -> None:
    assert ((ours - theirs).abs() > 1e-3).float().mean() < 1e-5


def iou(rows: int, columns: int, centres: int = 100) -> Contest:
    a, b = cars(rows + columns, centres).split([rows, columns])
    vision, rival = peer("torchvision.ops"), None
    if hasattr(torch.ops.torchvision, "box_iou_rotated") and a.is_cpu:
        flipped = (_in_degrees(boxes) * torch.tensor([1, 1, 1, 1, -1]) for boxes in (a, b))
        rival = partial(vision.box_iou, *flipped, fmt="cxcywhr")
    ours = partial(ops.rotated_iou, a, b)
    return Contest(ours, {"torchvision": rival}, _mostly_close, bytes_moved=4 * rows * columns)


def _mostly_same(ours: Tensor, theirs: Any) -> None:
    """A pair within rounding of the threshold may go either way."""
    assert len(set(ours.tolist()) ^ set(theirs.tolist())) <= len(ours) // 100


def nms(count: int, threshold: float, centres: int = 100) -> Contest:
    boxes, scores, cv2 = cars(count, centres), torch.rand(count) + 0.1, peer("cv2")
    listed = [((x, y), (w, h), angle) for x, y, w, h, angle in _in_degrees(boxes).tolist()]
    rival = cv2 and partial(cv2.dnn.NMSBoxesRotated, listed, scores.tolist(), 0, threshold)
    ours = partial(ops.rotated_nms, boxes, scores, threshold)
    return Contest(ours, {"OpenCV": rival}, _mostly_same)


def scene(points: int, boxes: int, centres: int = 100) -> tuple[Tensor, Tensor]:
    """A tenth of the points lie near a box."""
    found, side = cars(boxes, centres), 10 * centres**0.5
    cloud = torch.rand(points, 3) * torch.tensor([side, side, 2]) - torch.tensor([0, 0, 1])
    near = cloud[::10]
    near.copy_(found[torch.randint(boxes, (len(near),)), :3] + torch.randn_like(near) / 2)
    return cloud, found


def _inside(points: Tensor, boxes: Tensor) -> Tensor:
    x, y, z = (points[:, axis] - boxes[:, axis, None] for axis in range(3))
    cos, sin, half = boxes[:, 6:].cos(), boxes[:, 6:].sin(), boxes[:, 3:6, None] / 2
    u, v = x * cos + y * sin, y * cos - x * sin
    return (u.abs() < half[:, 0]) & (v.abs() < half[:, 1]) & (z.abs() <= half[:, 2])


def first_box(points: Tensor, boxes: Tensor) -> Tensor:
    is_held, first = _inside(points, boxes).max(0)
    return first.where(is_held, -1)


def search(points: int, boxes: int, *, mask: bool) -> Contest:
    ours, rival = (ops.points_in_boxes_mask, _inside) if mask else (ops.points_in_boxes, first_box)
    inputs = scene(points, boxes)
    return Contest(
        partial(ours, *inputs),
        {"PyTorch": partial(rival, *inputs)},
        lambda a, b: _mostly_close(a.float(), b.float()),
        bytes_moved=points * (12 + (boxes if mask else 8)),
    )


def roiaware(channels: int, reduce: str) -> Contest:
    points, boxes = scene(16_384, 128)
    pool = ops.RoIAwarePool3d(12, reduce=reduce)
    ours = with_backward(lambda x: pool(points, x, boxes), torch.randn(len(points), channels))
    return Contest(ours)


def roipoint() -> Contest:
    points, boxes = scene(16_384, 128)
    ours = partial(ops.roipoint_pool3d, points, torch.randn(len(points), 130), boxes, 512)
    return Contest(ours, bytes_moved=35e6)


WORKLOADS = [
    Workload("rotated_iou, 1,000 x 1,000 cars round 100 centres", partial(iou, 1000, 1000), 20),
    Workload("rotated_iou, 1,000 x 1,000 round one centre", partial(iou, 1000, 1000, 1)),
    Workload("rotated_iou, 512 x 40", partial(iou, 512, 40)),
    Workload("rotated_iou, 100,000 x 3", partial(iou, 100_000, 3)),
    Workload("rotated_nms, 4,096 cars at 0.1", partial(nms, 4096, 0.1), 14),
    Workload("rotated_nms, 100 cars at 0.1", partial(nms, 100, 0.1, 10)),
    Workload("rotated_nms, 4,096 lone cars at 0.1", partial(nms, 4096, 0.1, 40_000)),
    Workload("rotated_nms, 2,000 proposals at 0.8", partial(nms, 2000, 0.8, 20)),
    Workload("points_in_boxes, 200,000 x 200", partial(search, 200_000, 200, mask=False)),
    Workload("points_in_boxes, 16,000 x 10", partial(search, 16_000, 10, mask=False)),
    Workload("points_in_boxes_mask, 120,000 x 40", partial(search, 120_000, 40, mask=True)),
    Workload("roiaware_pool3d with backward, max of 16", partial(roiaware, 16, "max")),
    Workload("roiaware_pool3d with backward, mean of 4", partial(roiaware, 4, "mean")),
    Workload("roipoint_pool3d, 128 x 512 x 133", roipoint),
]
