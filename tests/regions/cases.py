"""The family's calls for the tests that span all families. See tests/cases.py."""

import numpy as np

import sureops
from tests.cases import Case, G, K, M, ones, repeated, tangled, uniform, zeros


def corners(draw, n):
    """Quarters, which every dtype holds."""
    low = draw.index(56, n, 2) - 8
    return np.float32(np.concatenate([low, low + draw.index(32, n, 2)], 1) / 4)


def regions(draw, n):
    boxes = np.concatenate([np.float32(draw.index(2, n, 1)), corners(draw, n)], 1)
    return {"input": draw.normal(2, 3, 9, 11), "boxes": boxes, "output_size": [2, 3]}


def listed(draw, n):
    boxes = [corners(draw, n), corners(draw, 2)]
    return {"input": draw.normal(2, 3, 9, 11), "boxes": boxes, "output_size": 2, "aligned": True}


def suppression(draw, n):
    given = {"boxes": corners(draw, n), "scores": draw.real(n), "idxs": draw.index(3, n)}
    return given | {"iou_threshold": 0.4, "order": "index"}


def crowd(draw, n):
    return {"boxes": corners(draw, n) / 2, "scores": draw.real(n), "min_score": 0.5}


def classes(draw, n):
    return crowd(draw, n) | {"idxs": draw.index(3, n), "method": "gaussian", "pixels": True}


def pairs(draw, n):
    return {"boxes1": corners(draw, 5), "boxes2": corners(draw, n), "pixels": True}


CASES = [
    Case("roi_align", regions, differentiable=("input",), twice_differentiable=True),
    Case("roi_align", listed, "listed", ("input",), twice_differentiable=True, minor=True),
    Case("roi_pool", regions, differentiable=("input",)),
    Case("roi_align_max", regions, differentiable=("input",)),
    Case("soft_nms", classes, dynamic_shape=True),
    Case("soft_nms", crowd, "one list", dynamic_shape=True, minor=True),
    Case("box_overlaps", pairs),
    Case("pixel_nms", suppression, dynamic_shape=True),
    Case(
        "sigmoid_focal_loss",
        lambda draw, n: {"inputs": draw.normal(n, 5), "targets": draw.real(n, 5)},
        differentiable=("inputs", "targets"),
    ),
    Case(
        "class_focal_loss",
        lambda draw, n: {
            "inputs": draw.normal(n, 5),
            "targets": draw.index(5, n),
            "weight": draw.real(5),
            "reduction": "sum",
        },
        differentiable=("inputs",),
        indices=("targets",),
    ),
]


def whole_maps():
    rois = np.broadcast_to(np.float32([0, 0, 0, K, K]), (64 * K, 5))
    given = {"input": ones(1, 1, K, K), "input_shape": (1, 1, K, K), "rois": rois}
    return given | {"grad_output": ones(64 * K, 1, 1, 1), "output_size": (1, 1), "spatial_scale": 1}


def many_bins():
    shape = 1, 1, 32 * K, 32 * K
    given = {"grad_output": ones(*shape), "argmax": zeros(*shape), "rois": zeros(1, 5)}
    return given | {"input_shape": (1, 1, 1, 1), "output_size": shape[2:]}


def many_winners():
    given = many_bins()
    return given | {"argmax_y": given["grad_output"], "argmax_x": given["grad_output"]}


def long_loss(targets):
    inputs = repeated(1.0, M, K, dtype="f2")
    given = {"inputs": inputs, "targets": inputs if targets is None else targets}
    return given | {"gamma": 1.5, "reduction": "sum", "grad_output": ones()}


LONG_CALLS = {
    "boxes_to_rois": lambda: {"boxes": [repeated(1.0, 200 * M, 4, dtype="f2")]},
    "roi_align": whole_maps,
    "roi_align_backward": whole_maps,
    "roi_pool": whole_maps,
    "roi_pool_backward": many_bins,
    "roi_align_max": whole_maps,
    "roi_align_max_backward": many_winners,
    "soft_nms": lambda: {
        "boxes": tangled(M, 4),
        "scores": uniform(M),
        "iou_threshold": 2,
        "method": "linear",
    },
    "box_overlaps": lambda: {
        "boxes1": repeated(1.0, 200 * M, 4, dtype="f2"),
        "boxes2": ones(1, 4),
        "base": "union",
    },
    "pixel_nms": lambda: {
        "boxes": tangled(16 * M, 4),
        "scores": uniform(16 * M),
        "iou_threshold": 0.999,
        "order": "index",
    },
    "sigmoid_focal_loss": lambda: long_loss(None),
    "sigmoid_focal_loss_backward": lambda: long_loss(None),
    "class_focal_loss": lambda: long_loss(zeros(M)),
    "class_focal_loss_backward": lambda: long_loss(zeros(M)),
}

X, ROI = ones(1, 1, 2, 2), zeros(1, 5)

ABSURD_CALLS = {
    "input has .* pixels a side, but the limit": lambda: sureops.roi_pool(ones(1, 1, 1, G), ROI, 1),
    "input has .* in an image, but the limit": lambda: sureops.roi_pool(ones(1, 1, M, M), ROI, 1),
    "output_size has .* but the limit": lambda: sureops.roi_align(X, ROI, M),
    "sampling_ratio has .* but the limit": lambda: sureops.roi_align(X, ROI, 1, 1.0, G),
    "boxes of shape.*memory limit": lambda: sureops.roi_align(X, zeros(G * K, 5), 1),
    "boxes has .* rows, but the limit": lambda: sureops.pixel_nms(ones(G, 4), ones(G), 0.5),
    "inputs of shape.*memory limit": lambda: sureops.sigmoid_focal_loss(ones(G, M), ones(G, M)),
}
