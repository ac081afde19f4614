"""Sizes that reach each path of the regions' kernels."""

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import assert_repeatable, assert_same_as_cpu, needs_kernels
from tests.regions.reference import crowded_boxes, random_rois
from tests.support import FLOATS

pytestmark = needs_kernels


def features(channels=6, dtype=torch.float64):
    return torch.randn(2, channels, 23, 30).to(dtype).requires_grad_()


@pytest.mark.parametrize("ratio", [0, 2, 11])
@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("function", [ops.roi_align, ops.roi_align_max])
def test_roi_align(function, ratio, aligned):
    arguments = features(), random_rois(9, 2, 23, 30), (2, 3), 1.0, ratio, aligned
    assert_same_as_cpu(function, *arguments)
    assert_repeatable(function, *arguments)


@pytest.mark.parametrize("rounded", [False, True])
def test_roi_pool(rounded):
    arguments = features(), random_rois(9, 2, 23, 30), (4, 3)
    assert_same_as_cpu(ops.roi_pool, *arguments, rounded=rounded)
    assert_repeatable(ops.roi_pool, *arguments, rounded=rounded)


@pytest.mark.parametrize("function", [ops.roi_align, ops.roi_align_max, ops.roi_pool])
@pytest.mark.parametrize("dtype", FLOATS)
def test_dtypes(function, dtype):
    tolerance = max(2 * torch.finfo(dtype).eps, 1e-5)
    arguments = features(3, dtype), random_rois(4, 2, 23, 30).float(), 2
    assert_same_as_cpu(function, *arguments, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_focal_loss(reduction):
    logits, targets = torch.randn(700, 7).double().requires_grad_(), torch.randint(-1, 8, (700,))
    assert_same_as_cpu(ops.class_focal_loss, logits, targets, 0.3, 1.5, reduction, first_class=1)


def test_nms_sorts_many_indices():
    boxes = torch.arange(2100.0)[:, None].expand(-1, 4) * 3
    assert_same_as_cpu(ops.pixel_nms, boxes, torch.rand(2100), 1.0, order="index")


@pytest.mark.parametrize("idxs", [None, torch.arange(700) // 650])
def test_soft_nms_drops_more_boxes_than_a_block_has_threads(idxs):
    boxes, scores = crowded_boxes(700, 8)
    assert_same_as_cpu(ops.soft_nms, boxes, scores, 0.2, idxs, min_score=0.55, rtol=0, atol=0)
