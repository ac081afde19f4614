"""IoU and NMS of rotated boxes."""

import itertools
import math

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import sureops
import sureops.torch as ops
from tests.boxes3d import reference
from tests.boxes3d.reference import scene
from tests.support import assert_same_bits_for_any_threads, refused

TOLERANCES = {np.float32: 2e-6, np.float64: 1e-13}
FOOTPRINT = [0, 1, 3, 4, 6]
CAR = [1, 2, 0, 4, 2, 2, 0.5]


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("mode", ["iou", "iof", "intersection"])
@pytest.mark.parametrize("volumes", [False, True])
def test_overlaps_equal_polygon_clipping(dtype, mode, volumes):
    a, b = scene(21, spread=3, dtype=dtype)[0], scene(37, spread=3, dtype=dtype)[0]
    function = sureops.box3d_iou if volumes else sureops.rotated_iou
    expected, found = reference.overlaps(a, b, mode, volumes), function(a, b, mode=mode)
    assert found.dtype == dtype
    assert 0.2 < (expected > 0).mean() < 0.8
    assert_allclose(found, expected, rtol=0, atol=TOLERANCES[dtype] * max(1, expected.max()))
    assert_array_equal(found[expected == 0], 0)
    assert_array_equal(function(a, b[:21], mode=mode, aligned=True), found.diagonal())


def test_five_columns_are_the_footprint():
    boxes = scene(40)[0]
    footprints = boxes[:, FOOTPRINT]
    assert_array_equal(
        sureops.rotated_iou(footprints, footprints), sureops.rotated_iou(boxes, boxes)
    )


@pytest.mark.parametrize("origin", [0, 10_000])
@pytest.mark.parametrize("heading", [0, 0.3, math.pi / 4, -100])
def test_edges_and_corners_that_coincide(origin, heading):
    c, s = math.cos(heading), math.sin(heading)
    turns = 0, 1e-7, 1e-4, math.pi / 2, math.pi
    boxes = np.float32(
        [
            [origin + u * c - v * s, u * s + v * c - origin, 0, dx, 2, 1, heading + turn]
            for u, v, dx, turn in itertools.product((0, 1, 4), (0, 2), (2, 4), turns)
        ]
    )
    found = sureops.rotated_iou(boxes, boxes)
    assert_allclose(found, reference.overlaps(boxes, boxes), rtol=0, atol=2e-6)
    assert_array_equal(found.diagonal(), 1)
    assert found.max() == 1


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_unit_of_length_does_not_matter(scale):
    boxes = scene(50, dtype=np.float32)[0]
    scaled = boxes * np.float32([scale] * 6 + [1])
    assert_allclose(
        sureops.rotated_iou(scaled, scaled), sureops.rotated_iou(boxes, boxes), atol=1e-5
    )


def test_columns_past_one_block():
    a, b = scene(3)[0], scene(2100, spread=20)[0]
    assert_allclose(sureops.rotated_iou(a, b), reference.overlaps(a, b), atol=1e-13)


def wild_boxes():
    changes = itertools.product(FOOTPRINT, (math.nan, math.inf, -math.inf))
    changes = [*changes, (3, 0), (4, 0), (3, -4), ([3, 4], -2), ([3, 4], 1e30), (slice(None), 0)]
    boxes = np.tile(np.float32(CAR), (len(changes), 1))
    for box, (column, value) in zip(boxes, changes, strict=True):
        box[column] = value
    return boxes


def test_wild_boxes_overlap_nothing():
    wild = wild_boxes()
    both = np.vstack([wild, [CAR]], dtype="f4")
    for mode in ("iou", "iof", "intersection"):
        assert not sureops.rotated_iou(wild, both, mode=mode).any()
        assert not sureops.box3d_iou(both, wild, mode=mode).any()
        assert not sureops.rotated_iou(wild, wild, mode=mode, aligned=True).any()
    twice = np.vstack([both, both])
    assert sureops.rotated_nms(twice, np.zeros(len(twice)), 0).tolist() == [*range(len(twice) - 1)]


def test_only_volumes_look_at_heights():
    flat = np.array([CAR] * 3)
    flat[0, 2], flat[1, 5], flat[2, 5] = math.nan, 0, math.inf
    assert_array_equal(sureops.rotated_iou(flat, flat), 1)
    assert_array_equal(sureops.box3d_iou(flat, flat), 0)


@pytest.mark.parametrize("threshold", [0, 0.01, 0.2, 0.5])
def test_nms_equals_the_serial_loop(threshold):
    boxes, scores = scene(90)[0], np.random.default_rng(0).integers(20, size=90)
    expected = reference.greedy(reference.overlaps(boxes, boxes), scores, threshold)
    assert sureops.rotated_nms(boxes, scores, threshold).tolist() == expected


def awkward_boxes(kind, count):
    rng = np.random.default_rng(1)
    boxes = scene(count, spread=40, dtype=np.float32)[0]
    if kind == "proposals":
        boxes = boxes[rng.integers(9, size=count)] + rng.normal(0, 0.1, (count, 7))
    elif kind == "scales":
        boxes[:, 3:5] *= 10 ** rng.uniform(-2, 2, (count, 1))
    elif kind == "far":
        boxes[:, :2] += 1e5
    elif kind == "wild":
        boxes[::7] = np.resize(wild_boxes(), boxes[::7].shape)
        boxes[1::50, 0] = 3e38
    return boxes.astype("f4")


@pytest.mark.parametrize("kind", ["plain", "proposals", "scales", "far", "wild"])
def test_pruning_changes_no_decision(kind):
    boxes, scores = awkward_boxes(kind, 700), np.random.default_rng(0).random(700)
    iou = sureops.rotated_iou(boxes, boxes)
    for threshold in (-0.5, 0, 0.05, 0.8, 1):
        expected = reference.greedy(iou, scores, np.float32(threshold))
        assert sureops.rotated_nms(boxes, scores, threshold).tolist() == expected


def test_an_iou_equal_to_the_threshold_keeps_the_box():
    boxes = np.float32([[0, 0, 3, 2, 0], [1, 0, 3, 2, 0]])
    assert sureops.rotated_nms(boxes, [2, 1], 0.5).tolist() == [0, 1]
    assert sureops.rotated_nms(boxes, [2, 1], 0.4999999).tolist() == [0]


@pytest.mark.cpu_only
def test_threads_change_no_bit():
    boxes = torch.from_numpy(scene(9000, spread=99, dtype=np.float32)[0])
    assert_same_bits_for_any_threads(lambda: ops.rotated_iou(boxes[:99], boxes))
    assert_same_bits_for_any_threads(lambda: ops.rotated_nms(boxes, boxes[:, 2], 0.1))


@pytest.mark.any_isa
def test_bad_input():
    boxes = scene(4)[0]
    with refused("rotated_iou", "boxes1", "(4, 6)", 7, 5):
        sureops.rotated_iou(boxes[:, :6], boxes)
    with refused("box3d_iou", "boxes2", "(4, 5)", 7):
        sureops.box3d_iou(boxes, boxes[:, :5])
    with refused("boxes2", 5, "columns", 7):
        sureops.rotated_iou(boxes, boxes[:, :5])
    with refused("boxes2", 3, "rows", 4):
        sureops.rotated_iou(boxes, boxes[:3], aligned=True)
    with refused("mode", "giou"):
        sureops.rotated_iou(boxes, boxes, mode="giou")
    with refused("scores", 3, "boxes", 4):
        sureops.rotated_nms(boxes, [1, 2, 3], 0.5)
    with refused("scores[1]", "nan"):
        sureops.rotated_nms(boxes, [1, math.nan, 3, 4], 0.5)
    with refused("iou_threshold", "nan"):
        sureops.rotated_nms(boxes, [1, 2, 3, 4], math.nan)
