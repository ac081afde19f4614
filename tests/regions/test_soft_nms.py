"""Soft NMS and box_overlaps, against the serial loop and the formula."""

from math import inf, nan

import pytest
import torch
from torch.testing import assert_close

import sureops.torch as ops
from tests.regions import reference
from tests.regions.reference import crowded_boxes
from tests.support import refused, spoiled


@pytest.mark.parametrize("method", ["naive", "linear", "gaussian"])
@pytest.mark.parametrize("pixels", [False, True])
def test_soft_nms(method, pixels):
    for count, threshold, min_score in [
        (0, 0.3, 0.1),
        (1, 0.3, 9),
        (17, 0, 0),
        (40, 0, 0.1),
        (70, 0.5, 0),
        (130, 0.25, 0.2),
    ]:
        boxes, scores = crowded_boxes(count)
        if method == "gaussian":  # Products of exponentials tie only up to rounding.
            scores += torch.rand(count) / 8
        options = {"method": method, "sigma": 0.3, "min_score": min_score, "pixels": pixels}
        expected = reference.soft_nms(boxes, scores, threshold, **options)
        assert_close(ops.soft_nms(boxes, scores, threshold, **options), expected)


def test_ties_in_float32():
    boxes, scores = (part.float() for part in crowded_boxes(200, 60))
    expected = reference.soft_nms(boxes, scores, min_score=0.2)
    assert_close(ops.soft_nms(boxes, scores, min_score=0.2), expected, rtol=0, atol=0)


def test_groups_are_separate_lists():
    (boxes, scores), idxs = crowded_boxes(90), torch.randint(4, (90,))
    found = []
    for group in range(3, -1, -1):
        rows = (idxs == group).nonzero()[:, 0]
        keep, lowered = reference.soft_nms(boxes[rows], scores[rows], min_score=0.2)
        found += zip(rows[keep].tolist(), lowered.tolist(), strict=True)
    keep, lowered = ops.soft_nms(boxes, scores, idxs=idxs, min_score=0.2)
    assert list(zip(keep.tolist(), lowered.tolist(), strict=True)) == sorted(
        found, key=lambda pair: -pair[1]
    )


@pytest.mark.parametrize("scale", [2.0**-100, 2.0**100])
def test_areas_beyond_float32(scale):
    boxes, scores = (part.float() for part in crowded_boxes(40))
    assert_close(ops.soft_nms(boxes * scale, scores), ops.soft_nms(boxes, scores))


@pytest.mark.parametrize("base", ["union", "first"])
@pytest.mark.parametrize("pixels", [False, True])
def test_box_overlaps(base, pixels):
    boxes = crowded_boxes(1050)[0].float() / 2
    for a, b, aligned in [
        (boxes[:7], boxes, False),
        (boxes, boxes.flip(0), True),
        (boxes[:0], boxes, False),
    ]:
        options = {"base": base, "aligned": aligned, "pixels": pixels}
        assert_close(
            ops.box_overlaps(a, b, **options),
            reference.box_overlaps(a, b, **options),
            equal_nan=True,
        )


@pytest.mark.any_isa
def test_refusals():
    boxes, scores = crowded_boxes(5)
    with refused("soft_nms", "scores[2]", "inf"):
        ops.soft_nms(boxes, spoiled(scores, 2, inf))
    with refused("boxes[1, 3]", "nan"):
        ops.soft_nms(spoiled(boxes, (1, 3), nan), scores)
    with refused("sigma", "0", "positive"):
        ops.soft_nms(boxes, scores, method="gaussian", sigma=0.0)
    with refused("min_score"):
        ops.soft_nms(boxes, scores, min_score=nan)
    with refused("method", "gaussian"):
        ops.soft_nms(boxes, scores, method="hard")
    with refused("box_overlaps", "5", "4", "aligned"):
        ops.box_overlaps(boxes, boxes[:4], aligned=True)
