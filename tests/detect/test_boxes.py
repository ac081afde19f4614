"""IoU and suppression."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import sureops
import sureops.torch as ops
from tests.detect import reference
from tests.detect.reference import random_boxes
from tests.support import FLOATS, INTEGERS, LAYOUTS, assert_same_bits_for_any_threads


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS])
def test_iou_rounds_as_written(dtype, layout):
    real = torch.float64 if dtype == torch.float64 else torch.float32
    for rows, columns in [(0, 3), (3, 0), (1, 1), (37, 70), (3, 4200)]:
        a, b = (random_boxes(n, extent=60, size=40).to(dtype) for n in (rows, columns))
        assert torch.equal(ops.box_iou(layout(a), layout(b)), reference.iou(a.to(real), b.to(real)))


def test_iou_of_empty_or_unknown_boxes_is_nan():
    boxes = torch.tensor([[1.0, 1, 1, 1], [0, torch.nan, 2, 2], [0, 0, 2, 2]])
    assert ops.box_iou(boxes, boxes).isnan().tolist() == [[1, 1, 0], [1, 1, 1], [0, 1, 0]]


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_iou_gradients_share_ties(layout):
    a, b = (random_boxes(n, extent=4, size=10).round().requires_grad_() for n in (21, 35))
    seed = layout(torch.randn(21, 35))
    assert_close(
        torch.autograd.grad(ops.box_iou(a, b), (a, b), seed),
        torch.autograd.grad(reference.iou(a, b), (a, b), seed),
    )


def test_iou_gradcheck():
    a, b = (random_boxes(n, size=1, dtype=torch.float64).requires_grad_() for n in (3, 5))
    assert torch.autograd.gradcheck(ops.box_iou, (a, b))
    assert not torch.autograd.grad(ops.box_iou(a, b[:0]).sum(), a)[0].any()


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_iou_of_batches_broadcasts(layout):
    a = random_boxes(10, size=1, dtype=torch.float64).view(2, 1, 5, 4).requires_grad_()
    b = random_boxes(6, size=1, dtype=torch.float64).view(3, 2, 4).requires_grad_()
    expected = torch.stack([torch.stack([reference.iou(x[0], y) for y in b]) for x in a])
    result, seed = ops.box_iou(layout(a), layout(b)), torch.randn_like(expected)
    assert torch.equal(result, expected)
    assert_close(*(torch.autograd.grad(iou, (a, b), seed) for iou in (result, expected)))
    assert ops.box_iou(a.to("meta"), b[0].to("meta")).shape == (2, 1, 5, 2)


def _with_outliers(count):
    boxes = random_boxes(count, size=0.1) - 0.5
    boxes[::50] *= 1e30
    boxes[1::50] *= 1e-15
    boxes[2::50] = boxes[2::50].roll(2, 1)
    boxes[3::50, 2] = boxes[3::50, 0]
    return boxes


CROWDS = {
    "dense": lambda n: random_boxes(n),
    "scattered": lambda n: random_boxes(n, size=0.03),
    "all sizes": lambda n: random_boxes(n) * torch.rand(n, 1).mul(12).exp(),
    "lattice": lambda n: random_boxes(n, extent=30, size=5).round(),
    "coincident": lambda n: random_boxes(1).expand(n, 4),
    "points": lambda n: torch.rand(n, 2).repeat(1, 2),
    "outliers": _with_outliers,
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("crowd", CROWDS.values(), ids=CROWDS)
def test_nms(crowd, dtype):
    for count, threshold in [(0, 0.5), (90, 0.3), (90, 1), (1100, 0), (1300, 0.25), (1100, 0.5)]:
        boxes, scores = crowd(count).to(dtype), torch.randn(count).round(decimals=2)
        assert torch.equal(
            ops.nms(boxes, scores, threshold), reference.nms(boxes, scores, threshold)
        )


EXTREME_SCALES = [
    *((torch.float32, *powers) for powers in [(70, 70), (-80, -80), (127, 127), (-120, 10)]),
    *((torch.float64, *powers) for powers in [(600, 600), (-600, -600), (1023, 1000)]),
]


@pytest.mark.parametrize(("dtype", "x", "y"), EXTREME_SCALES)
def test_units_of_length_change_nothing(dtype, x, y):
    """Areas overflow or underflow at these scales, and at the greatest so do widths."""
    scale = torch.tensor([2.0**x, 2.0**y] * 2, dtype=dtype)
    boxes = (random_boxes(1100, size=2.5, dtype=dtype) * 64).round() / 64 - 1.875
    scores, scaled = torch.rand(1100), boxes * scale
    for n in (50, 1100):
        assert torch.equal(
            ops.nms(scaled[:n], scores[:n], 0.5), ops.nms(boxes[:n], scores[:n], 0.5)
        )
    plain, extreme = boxes[:37].requires_grad_(), scaled[:37].requires_grad_()
    assert torch.equal(ops.box_iou(extreme, scaled[37:90]), ops.box_iou(plain, boxes[37:90]))
    (expected,) = torch.autograd.grad(ops.box_iou(plain, boxes[37:90]).sum(), plain)
    (grad,) = torch.autograd.grad(ops.box_iou(extreme, scaled[37:90]).sum(), extreme)
    assert_close(grad * scale, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("scale", [2.0**70, 2.0**-80])
def test_units_of_length_change_no_match_or_detection(scale):
    loc, conf, priors, targets = reference.loss_inputs()
    boxes, labels = targets[2][:, :4], targets[2][:, 4]
    expected = ops.match_priors(boxes, labels, priors)
    assert_close(ops.match_priors(boxes * scale, labels, priors * scale), expected)
    found = ops.ssd_detect(loc, conf.softmax(2), priors * scale)
    found[..., 1:] /= scale
    assert torch.equal(found, ops.ssd_detect(loc, conf.softmax(2), priors))


@pytest.mark.parametrize("crowd", ["dense", "points", "lattice"])
@pytest.mark.parametrize("threshold", [-torch.inf, -0.1, 1.1, torch.inf])
def test_nms_takes_any_threshold(crowd, threshold):
    boxes, scores = CROWDS[crowd](1100), torch.rand(1100)
    assert torch.equal(ops.nms(boxes, scores, threshold), reference.nms(boxes, scores, threshold))


def test_bool_groups():
    boxes, scores, idxs = random_boxes(90), torch.rand(90), torch.rand(90) < 0.5
    expected = reference.nms(boxes, scores, 0.2, idxs)
    assert torch.equal(ops.batched_nms(boxes, scores, idxs, 0.2), expected)


def test_an_empty_list_is_no_boxes():
    none, boxes = torch.tensor([]), random_boxes(3)
    assert ops.nms(none, none, 0.5).tolist() == ops.batched_nms(*[none] * 3, 0.5).tolist() == []
    assert sureops.nms([], [], 0.5).tolist() == []
    assert ops.match_priors(none, none, boxes)[1].tolist() == [0, 0, 0]
    iou = ops.box_iou(boxes, none.requires_grad_())
    assert iou.shape == (3, 0)
    assert torch.autograd.grad(iou.sum(), none)[0].shape == (0,)


@pytest.mark.cpu_only
def test_nms_of_many_far_apart_copies():
    boxes, scores = random_boxes(500, extent=64, size=16).round(), torch.rand(500)
    shifts = torch.cartesian_prod(torch.arange(12), torch.arange(12)).repeat(1, 2) * 100
    keep = ops.nms((shifts[:, None] + boxes).flatten(0, 1), scores.repeat(144), 0.4)
    expected = reference.nms(boxes, scores, 0.4)[:, None] + 500 * torch.arange(144)
    assert torch.equal(keep, expected.flatten())


def test_scores_are_compared_in_their_own_dtype():
    boxes = torch.tensor([[0.0, 0, 1, 1]] * 2)
    assert ops.nms(boxes, torch.tensor([1, 1 + 1e-12], dtype=torch.float64), 0.5).tolist() == [1]
    assert ops.nms(boxes, torch.tensor([2**60, 2**60 + 1]), 0.5).tolist() == [1]
    assert ops.nms(boxes, torch.tensor([-0.0, 0.0]), 0.5).tolist() == [0]
    assert ops.nms(boxes, torch.tensor([-torch.inf, torch.inf]), 1).tolist() == [1, 0]


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("groups", [[7], [-(2**63), 2**63 - 1, 0], list(range(400))], ids=len)
def test_batched_nms(groups, layout):
    boxes, scores = random_boxes(1200, extent=900, size=400).half(), torch.rand(1200).bfloat16()
    idxs = torch.tensor(groups)[torch.randint(len(groups), (1200,))]
    keep = ops.batched_nms(layout(boxes), layout(scores), layout(idxs), 0.3)
    assert torch.equal(keep, reference.nms(boxes.float(), scores, 0.3, idxs))


@given(
    st.lists(st.tuples(*[st.integers(-3, 4)] * 6), max_size=40),
    st.sampled_from([-0.5, 0, 0.2, 0.25, 1 / 3, 0.5, 1]),
)
def test_batched_nms_on_a_small_lattice(rows, threshold):
    table = torch.tensor(rows, dtype=torch.float32).view(-1, 6)
    boxes, scores, idxs = table[:, :4], table[:, 4], table[:, 5] % 2
    assert torch.equal(
        ops.batched_nms(boxes, scores, idxs, threshold),
        reference.nms(boxes, scores, threshold, idxs),
    )


@pytest.mark.cpu_only
def test_any_thread_count():
    boxes, scores, idxs = random_boxes(6000), torch.rand(6000), torch.randint(4, (6000,))
    assert_same_bits_for_any_threads(lambda: ops.batched_nms(boxes, scores, idxs, 0.5))
    some = boxes[:400].requires_grad_()
    assert_same_bits_for_any_threads(
        lambda: torch.autograd.grad(
            ops.box_iou(some, some).square().mul(3), some, torch.eye(400) + 1
        )
    )


def test_numpy():
    boxes, scores, idxs = random_boxes(50), torch.rand(50), torch.randint(3, (50,))
    for name, args in {
        "box_iou": (boxes, boxes),
        "nms": (boxes, scores, 0.2),
        "batched_nms": (boxes, scores, idxs, 0.2),
    }.items():
        arrays = [arg.numpy() if torch.is_tensor(arg) else arg for arg in args]
        np.testing.assert_array_equal(getattr(sureops, name)(*arrays), getattr(ops, name)(*args))
