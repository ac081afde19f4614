"""Sizes that reach each path of the detection family's kernels."""

import math

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import (
    assert_refused_as_on_cpu,
    assert_repeatable,
    assert_same_as_cpu,
    needs_kernels,
    on_device,
)
from tests.detect.reference import loss_inputs, random_boxes, small_priors
from tests.support import FLOATS, LAYOUTS

pytestmark = needs_kernels


# A thread for each box, a warp for each, and threads again for many adjoining rows.
@pytest.mark.parametrize(("rows", "columns"), [(11, 3), (45, 70), (33, 4100)])
def test_iou_and_its_gradients(rows, columns):
    boxes = [random_boxes(n, dtype=torch.float64).round(decimals=2) for n in (rows, columns)]
    assert_same_as_cpu(ops.box_iou, *(b.requires_grad_() for b in boxes))


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int32])
def test_iou_has_the_same_bits(dtype):
    boxes = LAYOUTS["sliced"](random_boxes(30, extent=20, size=9).to(dtype))
    assert_same_as_cpu(ops.box_iou, boxes, boxes, rtol=0, atol=0)


# One warp, a whole block, one box more, and a second tile of several words.
@pytest.mark.parametrize("count", [20, 512, 513, 700])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.int64])
def test_nms_with_equal_scores(count, dtype):
    boxes = random_boxes(count, extent=100, size=30).to(dtype)
    assert_same_as_cpu(ops.nms, boxes, torch.randint(-20, 20, (count,)).to(dtype), 0.3)


def test_nms_over_two_panels():
    assert_same_as_cpu(ops.nms, random_boxes(4200, extent=100, size=8), torch.rand(4200), 0.1)


def test_nms_where_each_box_decides_the_next():
    boxes = torch.arange(600.0)[:, None] * torch.tensor([1, 0, 1, 0]) + torch.tensor([0, 0, 2, 1])
    (keep,) = on_device(ops.nms, boxes, torch.zeros(600), 0.3)
    assert keep.tolist() == list(range(0, 600, 2))


@pytest.mark.parametrize("dtype", [torch.int64, torch.float32])
def test_groups_of_unequal_sizes(dtype):
    sizes = torch.tensor([1, 600, 2, 257, 40])
    idxs = torch.tensor([-3, 0, 2**40, 7, 1]).repeat_interleave(sizes)[torch.randperm(900)]
    assert_same_as_cpu(ops.batched_nms, random_boxes(900), torch.rand(900), idxs.to(dtype), 0.4)


def test_a_long_list_is_split_into_its_groups():
    count = 2**15 + 1
    idxs = torch.cat([torch.full((600,), -3), torch.arange(count - 600) // 300])
    boxes = random_boxes(count, extent=1, size=30)
    assert_same_as_cpu(ops.batched_nms, boxes, torch.rand(count), idxs[torch.randperm(count)], 0.2)


@pytest.mark.parametrize("threshold", [0, 0.5, 1])
def test_matching_with_rival_and_stray_boxes(threshold):
    boxes = torch.cat([random_boxes(6).repeat(2, 1), torch.tensor([[3, 3, 3.5, 3.5]])])
    assert_same_as_cpu(ops.match_priors, boxes, torch.arange(13), small_priors(), threshold)


# A thread for each prior, or a warp; no negatives, some, or all.
@pytest.mark.parametrize(("classes", "ratio"), [(5, 0), (5, 3), (5, 1000), (130, 2.5)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_loss_and_its_gradients(classes, ratio, dtype):
    loc, conf, *rest = loss_inputs(classes=classes, side=9 if classes < 99 else 3, dtype=dtype)
    arguments = loc.requires_grad_(), conf.requires_grad_(), *rest, 0.5, ratio
    assert_same_as_cpu(ops.multibox_loss, *arguments)


@pytest.mark.parametrize(
    "dtypes", [(torch.float16, torch.bfloat16), (torch.float64, torch.float32)]
)
def test_loss_with_mixed_dtypes_and_equal_logits(dtypes):
    loc, conf, *rest = loss_inputs()
    predictions = [
        LAYOUTS["sliced"](x.to(dtype)).requires_grad_()
        for x, dtype in zip((loc, conf * 0), dtypes, strict=True)
    ]
    assert_same_as_cpu(ops.multibox_loss, *predictions, *rest)
    assert_repeatable(ops.multibox_loss, *predictions, *rest)


@pytest.mark.parametrize("rows", [7, slice(None)])  # With all rows, positive ones too.
@pytest.mark.parametrize("name", ["loc", "conf"])
def test_a_diverged_loss(name, rows):
    loc, conf, *rest = loss_inputs()
    {"loc": loc, "conf": conf}[name][2, rows, 2] = -math.inf
    arguments = loc.requires_grad_(), conf.requires_grad_(), *rest
    results = on_device(ops.multibox_loss, *arguments, check_finite=False)
    assert all(result.isnan().all() for result in results)


@pytest.mark.parametrize(("top_k", "threshold"), [(7, 0.01), (300, -1), (1000, 0.5), (5, 2)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16])
def test_detections_with_equal_scores(top_k, threshold, dtype):
    loc, conf, priors, _ = loss_inputs((1, 1), 3)
    scores = conf.softmax(2).round(decimals=1).to(dtype)
    assert_same_as_cpu(ops.ssd_detect, loc.to(dtype), scores, priors, top_k, threshold)


@pytest.mark.parametrize("classes", [5, 130])
@pytest.mark.parametrize("fault", ["prior", "label", "box", "loc", "conf"])
def test_the_first_offender_is_named_as_on_the_cpu(fault, classes):
    loc, conf, priors, targets = loss_inputs(classes=classes, side=3)
    places = {"prior": priors, "label": targets[2][:, 1:], "box": targets[2], "loc": loc[1]}
    places.get(fault, conf[1])[2:, 3] = math.nan
    conf[0, 5, 4] = math.inf
    assert_refused_as_on_cpu(ops.multibox_loss, loc, conf, priors, targets)


def test_a_logit_that_overflows_only_in_float32():
    loc, conf, *rest = loss_inputs(dtype=torch.float64)
    conf[1, 2, 3] = 1e300
    assert_refused_as_on_cpu(ops.multibox_loss, loc.float(), conf, *rest)


def test_boxes_in_pixels_need_one_prior_in_pixels():
    boxes, labels, priors = random_boxes(3) + 300, torch.arange(3), small_priors()
    assert_refused_as_on_cpu(ops.match_priors, boxes, labels, priors)
    priors[0] *= 300
    assert_same_as_cpu(ops.match_priors, boxes, labels, priors)


def test_more_images_than_one_launch_joins():
    loc, conf, priors, targets = loss_inputs((1, 0, 2) * 33, side=2)
    targets[98] = LAYOUTS["sliced"](targets[98].double())
    assert_same_as_cpu(ops.multibox_loss, loc.requires_grad_(), conf, priors, targets)
    targets[98][1, 4] = -1
    assert_refused_as_on_cpu(ops.multibox_loss, loc, conf, priors, targets)


def test_gather():
    values = torch.randn(6, 9, requires_grad=True)
    assert_same_as_cpu(ops.gather, values, 1, torch.randint(9, (4, 12)))
