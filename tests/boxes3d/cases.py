"""The family's calls for the tests that span all families. See tests/cases.py."""

import numpy as np

import sureops
from tests.cases import HUGE, Case, K, M, ones, repeated, tangled, uniform

BOX = [0.5, 0.5, 0.5, 2, 2, 2, 0.5]


def boxes(draw, *shape):
    return draw.real(*shape, 7) * np.float32([8, 8, 1, 3, 2, 2, 6]) + np.float32(0.25)


def cloud(draw, *shape):
    return draw.real(*shape, 3) * np.float32([8, 8, 1])


def pairs(draw, n):
    return {"boxes1": boxes(draw, n), "boxes2": boxes(draw, 30)}


def scenes(draw, n):
    return {"points": cloud(draw, 2, n), "boxes": boxes(draw, 2, 19)}


def regions(draw, n):
    return {"points": cloud(draw, n), "features": draw.normal(n, 5), "boxes": boxes(draw, 11)}


def cells(reduce):
    return lambda draw, n: regions(draw, n) | {"grid": [2, 3, 1], "reduce": reduce, "max_points": 9}


CASES = [
    Case("rotated_iou", pairs),
    Case(
        "rotated_iou",
        lambda draw, n: {"boxes1": draw.real(n, 5), "boxes2": draw.real(n, 5), "aligned": True},
        variant="aligned",
        minor=True,
    ),
    Case("box3d_iou", pairs, minor=True),
    Case(
        "rotated_nms",
        lambda draw, n: {"boxes": boxes(draw, n), "scores": draw.real(n), "iou_threshold": 0.2},
        dynamic_shape=True,
    ),
    Case("points_in_boxes", scenes),
    Case("points_in_boxes_mask", scenes, minor=True),
    Case("roiaware_pool3d", cells("max"), variant="max", differentiable=("features",)),
    Case(
        "roiaware_pool3d", cells("mean"), variant="mean", differentiable=("features",), minor=True
    ),
    Case("roipoint_pool3d", lambda draw, n: regions(draw, n) | {"num_samples": 6}),
]


def crowd(points, count):
    """Every box is near every point, but holds none."""
    return {"points": uniform(points, 3) + np.float32([0, 0, 9]), "boxes": repeated(BOX, count, 7)}


LONG_CALLS = {
    "rotated_iou": lambda: (
        dict.fromkeys(["boxes1", "boxes2"], repeated(BOX, 32 * K, 7)) | {"mode": "iou"}
    ),
    "rotated_nms": lambda: {"boxes": tangled(M, 7) + np.float32(1), "iou_threshold": 0.99},
    "points_in_boxes": lambda: crowd(M, 64 * K),
    "points_in_boxes_mask": lambda: crowd(M, 4 * K),
    "roiaware_pool3d": lambda: (
        crowd(M, M) | {"features": ones(M, 1), "grid": [1, 1, 1], "reduce": "max"}
    ),
    "roiaware_pool3d_backward": lambda: {
        "grad_pooled": ones(K, 1, 1, 1, 16 * K),
        "lists": repeated(K, K, 1, 1, 1, K + 1, dtype="i4"),
        "features": ones(K + 1, 16 * K),
        "reduce": "mean",
    },
    "roipoint_pool3d": lambda: crowd(M, M) | {"features": ones(M, 1), "num_samples": 1},
}

ONE = ones(1, 3), ones(1, 1), ones(1, 7)

ABSURD_CALLS = {
    f"boxes.*limit is {2**26}": lambda: sureops.rotated_nms(ones(HUGE, 7), ones(HUGE), 0.5),
    "out.*memory limit": lambda: sureops.rotated_iou(ones(2**25, 7), ones(2**25, 7)),
    f"points.*limit is {2**31 - 1}": lambda: sureops.points_in_boxes(ones(HUGE, 3), ones(1, 7)),
    f"grid has {2**33} cells": lambda: sureops.roiaware_pool3d(*ONE, [2**11] * 3),
    f"num_samples is {HUGE}": lambda: sureops.roipoint_pool3d(*ONE, HUGE),
}
