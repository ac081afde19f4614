"""Priors, matching, the loss, decoding and their modules."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import sureops
import sureops.torch as ops
from tests.detect import reference
from tests.detect.reference import SSD300, loss_inputs, random_boxes, small_priors
from tests.support import LAYOUTS, assert_same_bits_for_any_threads


def with_gradients(function, loc, conf, *args, **kwargs):
    loc, conf = loc.detach().requires_grad_(), conf.detach().requires_grad_()
    losses = function(loc, conf, *args, **kwargs)
    return *losses, *torch.autograd.grad(2 * losses[0] + 3 * losses[1], (loc, conf))


def test_priors():
    priors = ops.ssd_priors(100, [2, 1], [50, 100], [10, 80], [40, 180], [[], [4]], clip=False)
    cells = [(0.25, 0.25), (0.75, 0.25), (0.25, 0.75), (0.75, 0.75)]
    expected = [(*centre, side, side) for centre in cells for side in (0.1, 0.2)]
    expected += [(0.5, 0.5, *size) for size in [(0.8, 0.8), (1.2, 1.2), (1.6, 0.4), (0.4, 1.6)]]
    assert torch.equal(priors, torch.tensor(expected))
    clipped = ops.ssd_priors(100, [2, 1], [50, 100], [10, 80], [40, 180], [[], [4]])
    assert torch.equal(clipped, priors.clamp(max=1))
    with torch.device("meta"):
        on_meta = ops.PriorBox(SSD300).forward()
    assert (on_meta.shape, on_meta.device.type) == ((8732, 4), "meta")


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("count", [0, 1, 40])
def test_match(count, dtype, layout):
    args = random_boxes(count, dtype=dtype), torch.randint(9, (count,)), ops.PriorBox(SSD300)()
    assert_close(
        ops.match_priors(*map(layout, args), 0.4, (0.3, 0.5)),
        reference.match(*args, 0.4, (0.3, 0.5)),
    )


_RECTANGLES = st.tuples(*[st.integers(3, 9)] * 2, *[st.integers(1, 4)] * 2)


@given(
    st.lists(_RECTANGLES, max_size=6),
    st.lists(_RECTANGLES, min_size=1, max_size=20),
    st.sampled_from([0, 0.25, 0.5, 1]),
)
def test_match_breaks_ties_by_order(rectangles, prior_rows, threshold):
    boxes = torch.tensor(rectangles, dtype=torch.float32).view(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    args = (
        boxes,
        torch.arange(len(boxes)),
        torch.tensor(prior_rows).float().repeat(30, 1),
        threshold,
    )
    assert_close(ops.match_priors(*args), reference.match(*args))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("classes", "ratio"), [(2, 3), (5, 0), (16, 1.5), (21, 3), (81, 1000)])
def test_loss(classes, ratio, dtype, layout):
    loc, conf, priors, targets = loss_inputs(classes=classes, dtype=dtype)
    arranged = layout(loc), layout(conf), layout(priors), [layout(target) for target in targets]
    assert_close(
        with_gradients(ops.multibox_loss, *arranged, 0.4, ratio),
        with_gradients(reference.loss, loc, conf, priors, targets, 0.4, ratio),
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_loss_in_half_precision(dtype):
    loc, conf, *rest = loss_inputs(classes=21, dtype=dtype)
    wide = with_gradients(ops.multibox_loss, loc.float(), conf.float(), *rest)
    expected = (*wide[:2], wide[2].to(dtype), wide[3].to(dtype))
    assert_close(with_gradients(ops.multibox_loss, loc, conf, *rest), expected, rtol=0, atol=0)


def test_equal_negatives_are_taken_in_order():
    loc, conf, *rest = loss_inputs()
    ours = with_gradients(ops.multibox_loss, loc, conf * 0, *rest)
    assert_close(ours, with_gradients(reference.loss, loc, conf * 0, *rest))


def test_a_huge_logit_leaves_other_rows_alone():
    loc, conf, *rest = loss_inputs()
    conf[0, ::2, 0], conf[2, :, 0] = 1e4, -1e4
    ours = with_gradients(ops.multibox_loss, loc, conf, *rest, neg_pos_ratio=1000)
    assert_close(ours, with_gradients(reference.loss, loc, conf, *rest, ratio=1000))


def test_loss_gradcheck():
    loc, conf, priors, targets = loss_inputs((2, 1), 3, side=1, dtype=torch.float64)
    assert torch.autograd.gradcheck(
        lambda *args: ops.multibox_loss(*args, priors, targets),
        (loc.requires_grad_(), conf.requires_grad_()),
        fast_mode=True,
    )


@pytest.mark.parametrize("targets", [[], [torch.empty(0), torch.empty(0, 9, dtype=torch.bool)]])
def test_no_boxes_give_zeros(targets):
    loc, conf, priors, _ = loss_inputs([0] * len(targets))
    assert not any(x.any() for x in with_gradients(ops.multibox_loss, loc, conf, priors, targets))


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("which", [0, 1])
def test_a_scaler_skips_non_finite_predictions(which, value):
    *predictions, priors, targets = loss_inputs()
    predictions[which][1, -1, -1] = value  # In the image without boxes, so it is not selected.
    weight = torch.nn.Parameter(torch.zeros(()))
    optimizer, scaler = torch.optim.SGD([weight], 1), torch.amp.GradScaler("cpu", init_scale=8)
    losses = ops.multibox_loss(
        *[x + weight for x in predictions], priors, targets, check_finite=False
    )
    assert all(loss.isnan() for loss in losses)
    scaler.scale(sum(losses)).backward()
    scaler.step(optimizer)
    scaler.update()
    assert (weight.item(), scaler.get_scale()) == (0, 4)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("classes", "top_k", "least"), [(1, 5, 0), (3, 900, -1), (21, 40, 0.1)])
def test_detect(classes, top_k, least, dtype, layout):
    priors = small_priors()
    loc = torch.randn(2, len(priors), 4, dtype=dtype)
    scores = torch.randn(2, len(priors), classes, dtype=dtype).softmax(2).round(decimals=2)
    ours = ops.ssd_detect(
        layout(loc).requires_grad_(), layout(scores), layout(priors), top_k, least
    )
    assert not ours.requires_grad
    assert_close(ours, reference.detect(loc, scores, priors, top_k, least))


def test_detect_with_long_lists_and_boxes_that_overflow():
    priors = small_priors(18)
    loc, scores = torch.randn(1, len(priors), 4).half(), torch.randn(1, len(priors), 2).half()
    loc[0, ::9, 2], scores[0, ::7] = 60000, math.inf
    expected = reference.detect(loc.float(), scores.float(), priors, 1200, -math.inf)
    assert_close(ops.ssd_detect(loc, scores, priors, 1200, -math.inf), expected, equal_nan=True)


@pytest.mark.cpu_only
def test_any_thread_count():
    loc, conf, priors, targets = loss_inputs((9, 1, 300), 21, side=30)
    scores, crowd = conf.softmax(2), targets[2]
    for call in [
        lambda: with_gradients(ops.multibox_loss, loc, conf, priors, targets),
        lambda: ops.ssd_detect(loc, scores, priors),
        lambda: ops.match_priors(crowd[:, :4], crowd[:, 4], priors.repeat(2, 1)),
    ]:
        assert_same_bits_for_any_threads(call)


def test_modules():
    loc, conf, priors, targets = loss_inputs()
    criterion = ops.MultiBoxLoss(5, 0.4, True, 0, True, 2, 0.5, False, variances=[0.2, 0.3])
    losses = criterion((loc.requires_grad_(), conf, priors.repeat(2, 1)), targets)
    expected = ops.multibox_loss(loc, conf, priors, targets, 0.4, 2, (0.2, 0.3))
    assert_close(losses, [loss[None] for loss in expected])
    total = losses[0]
    total += losses[1]
    total.backward()
    assert loc.grad.any()

    detect, scores = ops.Detect(5, 0, 20, 0.1, 0.3), conf.softmax(2)
    for form in (scores, scores.flatten(0, 1)):
        assert_close(detect(loc, form, priors), ops.ssd_detect(loc, scores, priors, 20, 0.1, 0.3))
    assert not any(module.state_dict() for module in (criterion, detect, ops.PriorBox(SSD300)))


def test_numpy():
    loc, conf, priors, targets = loss_inputs()
    arrays, target = [x.numpy() for x in (loc, conf, priors)], targets[0]
    levels = (90, [3], [30], [15], [40], [[2]])
    for ours, expected in [
        ([sureops.ssd_priors(*levels)], [ops.ssd_priors(*levels)]),
        ([sureops.ssd_detect(*arrays)], [ops.ssd_detect(loc, conf, priors)]),
        (
            sureops.multibox_loss(*arrays, [t.tolist() for t in targets]),
            ops.multibox_loss(loc, conf, priors, targets),
        ),
        (
            sureops.match_priors(target.numpy()[:, :4], target.numpy()[:, 4], arrays[2]),
            ops.match_priors(target[:, :4], target[:, 4], priors),
        ),
    ]:
        for array, tensor in zip(ours, expected, strict=True):
            np.testing.assert_array_equal(array, tensor.numpy(), strict=True)
