"""The family's calls for the tests that span all families. See tests/cases.py."""

import math

import numpy as np

import sureops
from tests.cases import HUGE, Case, G, K, M, ones, repeated, uniform, zeros

BOX, VARIANCES = [0.25, 0.25, 0.5, 0.5], (0.1, 0.2)
CLASSES = 3


def corners(draw, count):
    return draw.real(count, 4) * 0.45 + np.float32([0, 0, 0.5, 0.5])


def priors(draw, n):
    return draw.real(n + 1, 4) * 0.9 + 0.25


def targets(draw, n):
    counts = min(n, 5), min(n, 2)
    return [
        np.hstack([corners(draw, count), draw.index(CLASSES - 1, count, 1)], dtype="f4")
        for count in counts
    ]


def heads(draw, n, scores):
    return {
        "loc": draw.real(2, n + 1, 4),
        scores: draw.real(2, n + 1, CLASSES),
        "priors": priors(draw, n),
    }


def candidates(draw, n):
    return {"boxes": corners(draw, n), "scores": draw.real(n), "iou_threshold": 0.5}


def labelled(draw, n):
    return {"boxes": corners(draw, 7), "labels": draw.index(CLASSES, 7), "priors": priors(draw, n)}


def levels(draw, n):
    sizes = {"steps": [8.0, 30.0], "min_sizes": [20.0, 45.0], "max_sizes": [45.0, 99.0]}
    return {
        "image_size": 300.0,
        "feature_maps": [math.isqrt(n) + 1, 2],
        "aspect_ratios": [[2.0], [2.0, 3.0]],
        **sizes,
    }


CASES = [
    Case(
        "box_iou",
        lambda draw, n: {"boxes1": corners(draw, n), "boxes2": corners(draw, 30)},
        differentiable=("boxes1", "boxes2"),
    ),
    Case("nms", candidates, dynamic_shape=True),
    Case(
        "batched_nms",
        lambda draw, n: candidates(draw, n) | {"idxs": draw.index(3, n)},
        dynamic_shape=True,
    ),
    Case(
        "gather",
        lambda draw, n: {"input": draw.real(n, 9), "dim": 1, "index": draw.index(9, n, 2)},
        differentiable=("input",),
        twice_differentiable=True,
        indices=("index",),
    ),
    Case("match_priors", labelled),
    Case(
        "multibox_loss",
        lambda draw, n: heads(draw, n, "conf") | {"targets": targets(draw, n)},
        differentiable=("loc", "conf"),
    ),
    Case("ssd_detect", lambda draw, n: heads(draw, n, "scores") | {"top_k": 9}),
    Case("ssd_priors", levels, host_only=True),
    Case(
        "check_targets",
        lambda draw, n: {"targets": targets(draw, n), "num_classes": 2},
        host_only=True,
        scriptable=False,
        traceable=False,
    ),
]


def predictions():
    priors, scores = repeated(BOX, M, 4), ones(1, M, K)
    tensors = {"loc": ones(1, M, 4), "conf": scores, "scores": scores, "priors": priors}
    return {"targets": [repeated([*BOX, 0], 64 * K, 5)], "variances": VARIANCES, **tensors}


def boxes(count):
    corners = uniform(count, 2)
    return np.hstack([corners, corners + 0.5])


LONG_CALLS = {
    "ssd_priors": lambda: (
        {"image_size": 300.0, "feature_maps": [5792], "steps": [1.0], "min_sizes": [1.0]}
        | {"max_sizes": [2.0], "ratio_counts": [0], "aspect_ratios": []}
    ),
    "box_iou": lambda: {"boxes1": boxes(32 * K), "boxes2": boxes(32 * K)},
    "box_iou_backward": lambda: {"boxes1": boxes(M), "boxes2": boxes(M), "grad": ones(M, M)},
    "target_faults": lambda: {"targets": [repeated([*BOX, 0], 64 * M, 5)], "num_classes": 2},
    "match_priors": lambda: predictions() | {"boxes": boxes(M), "labels": zeros(M)},
    "multibox_loss": predictions,
    "multibox_loss_backward": lambda: (
        predictions()
        | {"selection": repeated(0, 1, M, dtype="i4")}
        | {"grad_loc_loss": ones(), "grad_conf_loss": ones()}
    ),
    "nms": lambda: {"boxes": boxes(M), "scores": ones(M), "iou_threshold": 0.9999},
    "ssd_detect": lambda: predictions() | {"top_k": K, "nms_threshold": 0.5},
    "gather": lambda: {"src": ones(1), "index": zeros(G)},
}

LOC, PRIORS = uniform(1, 2, 4), repeated(BOX, 2, 4)

ABSURD_CALLS = {
    f"feature_maps.*limit is {2**26}": lambda: sureops.ssd_priors(
        300, [2**20], [8], [3], [6], [[]]
    ),
    f"boxes.*limit is {2**26}": lambda: sureops.nms(
        repeated(BOX, HUGE, 4), repeated(1.0, HUGE), 0.5
    ),
    f"top_k is {HUGE}": lambda: sureops.ssd_detect(LOC, LOC, PRIORS, HUGE),
    f"classes.*limit is {2**20}": lambda: sureops.multibox_loss(
        LOC, repeated(0.0, 1, 2, HUGE), PRIORS, [np.zeros((0, 5))]
    ),
    "boxes1 of shape.*memory limit": lambda: sureops.box_iou(*[repeated(BOX, 2**21, 4)] * 2),
}
