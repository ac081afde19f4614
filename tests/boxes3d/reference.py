"""The family's rules in plain float64, by other methods than the kernels use."""

import math

import numpy as np


def corners(box):
    x, y, _, dx, dy, _, heading = box
    c, s = math.cos(heading), math.sin(heading)
    signs = (1, 1), (-1, 1), (-1, -1), (1, -1)
    return [
        (x + (c * i * dx - s * j * dy) / 2, y + (s * i * dx + c * j * dy) / 2) for i, j in signs
    ]


def edges(polygon):
    return zip(polygon, polygon[1:] + polygon[:1], strict=True)


def shared_area(a, b):
    """Sutherland-Hodgman clipping, then the shoelace formula."""
    if math.dist(a[:2], b[:2]) * 2 > math.hypot(a[3], a[4]) + math.hypot(b[3], b[4]):
        return 0.0
    polygon = corners([0, 0, *a[2:]])
    for (x0, y0), (x1, y1) in edges(corners([b[0] - a[0], b[1] - a[1], *b[2:]])):
        clipped = []
        for p, q in edges(polygon):
            side_p, side_q = ((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) for x, y in (p, q))
            if side_p >= 0:
                clipped.append(p)
            if side_p * side_q < 0:
                t = side_p / (side_p - side_q)
                clipped.append((p[0] + t * (q[0] - p[0]), p[1] + t * (q[1] - p[1])))
        polygon = clipped
    return sum(p[0] * q[1] - p[1] * q[0] for p, q in edges(polygon)) / 2


def overlap(a, b, mode="iou", volumes=False):
    shared, size_a, size_b = shared_area(a, b), a[3] * a[4], b[3] * b[4]
    if volumes:
        top, bottom = min(a[2] + a[5] / 2, b[2] + b[5] / 2), max(a[2] - a[5] / 2, b[2] - b[5] / 2)
        shared, size_a, size_b = shared * max(top - bottom, 0), size_a * a[5], size_b * b[5]
    return shared / {"iou": size_a + size_b - shared, "iof": size_a, "intersection": 1}[mode]


def overlaps(boxes1, boxes2, mode="iou", volumes=False):
    rows = [[overlap(a, b, mode, volumes) for b in boxes2.tolist()] for a in boxes1.tolist()]
    return np.reshape(rows, (len(boxes1), len(boxes2)))


def greedy(iou, scores, threshold):
    removed, kept = np.zeros(len(scores), bool), []
    for i in np.argsort(-scores, kind="stable"):
        if not removed[i]:
            kept.append(int(i))
            removed |= iou[i] > threshold
    return kept


def in_frames(points, boxes):
    """Each point in each box's frame, as (N, P, 3)."""
    offsets = points[None].astype(float) - boxes[:, None, :3]
    turned = (offsets[..., 0] + 1j * offsets[..., 1]) * np.exp(-1j * boxes[:, 6:].astype(float))
    return np.stack([turned.real, turned.imag, offsets[..., 2]], -1)


def inside(points, boxes, margin=0.0):
    local, half = abs(in_frames(points, boxes)), boxes[:, None, 3:6] / 2
    return (local[..., :2] < half[..., :2] + margin).all(-1) & (local[..., 2] <= half[..., 2])


def first_box(points, boxes, margin=0.0):
    mask = np.vstack([inside(points, boxes, margin), np.ones(len(points), bool)])
    first = mask.argmax(0)
    return np.where(first < len(boxes), first, -1)


def cell_members(points, boxes, grid, max_points, margin=0.0):
    """The pooled points of each (box, x, y, z) that holds any."""
    local, members = in_frames(points, boxes), {}
    for box, point in np.argwhere(inside(points, boxes, margin)).tolist():
        cell = np.clip((local[box, point] / boxes[box, 3:6] + 0.5) * grid, 0, np.subtract(grid, 1))
        members.setdefault((box, *cell.astype(int).tolist()), []).append(point)
    return {cell: found[:max_points] for cell, found in members.items() if max_points}


def scene(count, points=0, *, spread=6.0, seed=0, dtype=np.float64):
    """Boxes of about a car's size that crowd a square, and points among them."""
    rng = np.random.default_rng([seed, count])
    low, high = [-spread, -spread, -1, 1, 0.5, 1, -7], [spread, spread, 1, 5, 3, 3, 7]
    boxes = rng.uniform(low, high, (count, 7))
    cloud = rng.uniform(-1, 1, (points, 3)) * [spread + 2, spread + 2, 2]
    return boxes.astype(dtype), cloud.astype(dtype)
