"""Sizes that reach each path of the kernels for rotated boxes."""

import numpy as np
import pytest
import torch

import sureops.torch as ops
from tests.boxes3d.reference import scene
from tests.cuda.support import assert_repeatable, assert_same_as_cpu, deterministic, needs_kernels
from tests.support import LAYOUTS

pytestmark = needs_kernels


def tensors(*sizes, **options):
    return map(torch.from_numpy, scene(*sizes, **options))


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("function", [ops.rotated_iou, ops.box3d_iou])
def test_overlaps(function, aligned):
    boxes, _ = tensors(70, dtype=np.float32)
    assert_same_as_cpu(function, boxes, boxes.flip(0), aligned=aligned)


# One block; one panel; two.
@pytest.mark.parametrize(("count", "spread"), [(5, 1), (1100, 20), (4200, 60)])
def test_nms(count, spread):
    boxes, _ = tensors(count, spread=spread)
    assert_same_as_cpu(ops.rotated_nms, boxes, boxes[:, 2].float(), 0.1)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("function", [ops.points_in_boxes, ops.points_in_boxes_mask])
def test_more_boxes_than_a_tile(function, layout):
    boxes, points = tensors(540, 540, spread=25)
    assert_same_as_cpu(function, layout(points.view(2, -1, 3).half()), boxes.view(2, -1, 7))


@pytest.mark.parametrize("reduce", ["max", "mean"])
@pytest.mark.parametrize("max_points", [3, 127])
def test_cells_that_fill_over_several_rounds(reduce, max_points):
    boxes, points = tensors(3, 1200, spread=0.5)
    features = torch.randint(9, (1200, 3)).double().requires_grad_()
    call = ops.RoIAwarePool3d(2, reduce=reduce, max_points=max_points), points, features, boxes
    assert_same_as_cpu(*call)
    with deterministic():
        assert_same_as_cpu(*call)
    assert_repeatable(*call)


@pytest.mark.parametrize("samples", [9, 200])
def test_samples(samples):
    boxes, points = tensors(3, 1200, spread=1)
    assert_same_as_cpu(ops.roipoint_pool3d, points, torch.randn(1200, 33), boxes, samples)
