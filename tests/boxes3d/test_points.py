"""Points in boxes, and the two RoI poolings."""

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

DTYPES = [np.float32, np.float64]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("count", "points", "spread"),
    [(0, 9, 6), (1, 1, 1), (7, 8200, 6), (70, 99, 9), (600, 999, 300)],
)
@pytest.mark.parametrize("margin", [0, 0.5])
def test_points_in_boxes(dtype, count, points, spread, margin):
    boxes, cloud = scene(count, points, spread=spread, dtype=dtype)
    cloud[: count // 2] = boxes[::-1, :3][: count // 2]
    mask = sureops.points_in_boxes_mask(cloud, boxes, margin=margin)
    assert_array_equal(mask, reference.inside(cloud, boxes, margin), strict=True)
    first = sureops.points_in_boxes(cloud, boxes, margin=margin)
    assert_array_equal(first, reference.first_box(cloud, boxes, margin), strict=True)


@pytest.mark.parametrize(("clouds", "points"), [(3, 37), (40, 2100)])
def test_each_cloud_of_a_batch_has_its_own_boxes(clouds, points):
    boxes, cloud = zip(*[scene(3, points, spread=2, seed=i) for i in range(clouds)], strict=True)
    for function, expected in (
        (sureops.points_in_boxes, reference.first_box),
        (sureops.points_in_boxes_mask, reference.inside),
    ):
        assert_array_equal(
            function(np.stack(cloud), np.stack(boxes)), [*map(expected, cloud, boxes)]
        )


def test_top_and_bottom_are_inside_and_the_sides_are_not():
    points = np.float32([[0, 0, 1], [0, 0, -1], [2, 0, 0], [0, -1, 0], [0, 0, 1.001]])
    box = np.float32([[0, 0, 0, 4, 2, 2, 0]])
    assert sureops.points_in_boxes(points, box).tolist() == [0, 0, -1, -1, -1]
    assert sureops.points_in_boxes(points, box, margin=0.01).tolist() == [0, 0, 0, 0, -1]


def test_wild_values_do_not_mislead_the_index():
    boxes, cloud = scene(60, 4000, spread=20, dtype=np.float32)
    wild = [math.nan, math.inf, -math.inf, 1e30, -3e9, 0, -1]
    for i, value in enumerate(wild):
        cloud[3 * i : 3 * i + 3][np.diag_indices(3)] = value
        boxes[-7 * i - 7 :][:7][np.diag_indices(7)] = value
    boxes[0, :3] = cloud[9] = 1e30, 0, 0
    mask = sureops.points_in_boxes_mask(cloud, boxes)
    assert_array_equal(
        sureops.points_in_boxes(cloud, boxes), np.where(mask.any(0), mask.argmax(0), -1)
    )
    assert mask[0, 9]
    assert not mask[:, :9].any()
    assert not mask[np.isnan(boxes).any(1)].any()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("reduce", ["max", "mean"])
@pytest.mark.parametrize(
    ("grid", "max_points", "channels"),
    [((3, 2, 4), 127, 4), ((1, 1, 1), 3, 19), ((300, 1, 1), 0, 1)],
)
def test_roiaware_values_and_gradients(dtype, reduce, grid, max_points, channels):
    boxes, cloud = scene(9, 1100, spread=2, dtype=dtype)
    features = torch.randint(-9, 0, (1100, channels)).to(torch.from_numpy(cloud)).requires_grad_()
    geometry = torch.from_numpy(cloud), features, torch.from_numpy(boxes)
    found = ops.roiaware_pool3d(*geometry, grid, reduce=reduce, max_points=max_points, margin=0.1)
    seed = torch.randn_like(found)
    expected, gradient = np.zeros(found.shape), np.zeros(features.shape)
    for cell, members in reference.cell_members(cloud, boxes, grid, max_points, 0.1).items():
        rows = features.detach().numpy()[members]
        expected[cell] = getattr(rows, reduce)(0)
        if reduce == "max":
            gradient[np.take(members, rows.argmax(0)), range(channels)] += seed[cell].numpy()
        else:
            gradient[members] += seed[cell].numpy() / len(members)
    assert_allclose(found.detach(), expected, rtol=1e-6)
    assert_allclose(torch.autograd.grad(found, features, seed)[0], gradient, atol=1e-5)


@pytest.mark.parametrize("reduce", ["max", "mean"])
def test_gradcheck_of_the_layer(reduce):
    boxes, cloud = map(torch.from_numpy, scene(2, 20, spread=0.1))
    layer = ops.RoIAwarePool3d(2, reduce=reduce)
    features = torch.randn(20, 2, dtype=torch.float64, requires_grad=True)
    assert layer(cloud, features, boxes).any()
    assert torch.autograd.gradcheck(lambda x: layer(cloud, x, boxes), features, fast_mode=True)


def test_a_maximum_keeps_nan_and_infinity():
    features = np.float32([[1, -math.inf, math.nan], [math.nan, -math.inf, 5], [3, -math.inf, 7]])
    pooled = sureops.roiaware_pool3d(
        np.zeros((3, 3)), features, np.zeros((1, 7)), (2, 2, 2), margin=1
    )
    assert_array_equal(pooled[0, 0, 0, 0], [math.nan, -math.inf, math.nan])
    assert not pooled.reshape(8, 3)[1:].any()  # A box of no size has all its points in cell 0.


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("samples", "channels"), [(1, 0), (20, 3), (150, 21)])
def test_roipoint(dtype, samples, channels):
    boxes, cloud = scene(12, 1400, spread=3, dtype=dtype)
    boxes, cloud = boxes.reshape(2, 6, 7), cloud.reshape(2, 700, 3)
    boxes[1, 2, 0] = 99
    features = np.random.default_rng(0).random((2, 700, channels), dtype)
    pooled, empty = sureops.roipoint_pool3d(cloud, features, boxes, samples)
    for b, n in np.ndindex(2, 6):
        rows = np.hstack([cloud[b], features[b]])[reference.inside(cloud[b], boxes[b])[n]]
        assert empty[b, n] == (len(rows) == 0)
        assert_array_equal(pooled[b, n], np.resize(rows, (samples, 3 + channels)), strict=True)
    alone = ops.RoIPointPool3d(samples)(*(torch.from_numpy(x[1]) for x in (cloud, features, boxes)))
    assert_array_equal(alone[0], pooled[1])


@pytest.mark.cpu_only
@pytest.mark.parametrize("reduce", ["max", "mean"])
def test_threads_change_no_bit_of_a_gradient(reduce):
    boxes, cloud = map(torch.from_numpy, scene(50, 30_000, dtype=np.float32))
    features, seed = torch.randn(30_000, 4, requires_grad=True), torch.randn(50, 6, 6, 6, 4)
    pooled = ops.roiaware_pool3d(cloud, features, boxes, (6, 6, 6), reduce=reduce)
    assert_same_bits_for_any_threads(
        lambda: torch.autograd.grad(pooled, features, seed, retain_graph=True)
    )


@pytest.mark.any_isa
def test_bad_input():
    boxes, cloud = scene(4, 6)
    with refused("points_in_boxes", "points", "(6, 2)", 3):
        sureops.points_in_boxes(cloud[:, :2], boxes)
    with refused("boxes", "(4, 7)", "(B, N, 7)"):
        sureops.points_in_boxes(cloud[None], boxes)
    with refused("boxes", 2, "clouds", "points", 1):
        sureops.points_in_boxes_mask(cloud[None], boxes.reshape(2, 2, 7))
    with refused("margin", "nan"):
        sureops.points_in_boxes(cloud, boxes, margin=math.nan)
    with refused("features", 5, "rows", 6):
        sureops.roiaware_pool3d(cloud, cloud[1:], boxes, (2, 2, 2))
    with refused("grid", 0, "y"):
        sureops.roiaware_pool3d(cloud, cloud, boxes, (2, 0, 2))
    with refused("grid", 2, 3):
        sureops.roiaware_pool3d(cloud, cloud, boxes, (2, 2))
    with refused("max_points", -1):
        sureops.roiaware_pool3d(cloud, cloud, boxes, (2, 2, 2), max_points=-1)
    with refused("num_samples", 0):
        sureops.roipoint_pool3d(cloud, cloud, boxes, 0)
