"""What is refused, and what check_targets finds."""

import math

import numpy as np
import pytest
import torch

import sureops.torch as ops
from tests.detect.reference import SSD300, loss_inputs, random_boxes
from tests.support import real_data, refused, spoiled

NAN, INF = math.nan, math.inf


def test_labels_that_count_from_one():
    loc, conf, priors, targets = loss_inputs(classes=2)
    targets[2][3, 4] = 1
    criterion = ops.MultiBoxLoss(2, 0.5, True, 0, True, 3, 0.5, False)
    with refused("image 2", "row 3", "label 1", "[0, 0]", "start at 0, without the background"):
        criterion((loc, conf, priors), targets)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ([0, 0, 1, 1, -1], ["-1", "[0, 3]", "start at 0"]),
        ([0, 0, 1, 1, 2.5], ["2.5", "whole number"]),
        ([0, 0, 1, 1, -NAN], ["nan"]),
        ([0, 0, 1, 1, 1e30], ["1e+30"]),
        ([0.375, 0, 0.375, 1, 0], ["(0.375, 0, 0.375, 1)", "x2 > x1"]),
        ([0, 1, 1, 0.5, 0], ["(0, 1, 1, 0.5)", "y2 > y1"]),
        ([0, NAN, 1, INF, 0], ["(0, nan, 1, inf)", "finite"]),
        ([48, 240, 195, 371, 0], ["(48, 240, 195, 371)", "pixels", "normalised"]),
    ],
)
def test_bad_targets(row, words):
    loc, conf, priors, targets = loss_inputs()
    targets[2][0] = torch.tensor(row)
    with refused("targets", "image 2", "row 0", *words):
        ops.multibox_loss(loc, conf, priors, targets)
    with pytest.raises(ValueError, match=r"(labels|boxes)\[0\] is"):
        ops.match_priors(targets[2][:, :4], targets[2][:, 4], priors)
    assert [(found.image, found.row) for found in ops.check_targets(targets, 5)] == [(2, 0)]


def test_pixel_boxes_suit_pixel_priors():
    loc, conf, priors, targets = loss_inputs()
    scaled = [target * torch.tensor([256, 256, 256, 256, 1]) for target in targets]
    expected = ops.multibox_loss(loc, conf, priors, targets)
    assert ops.multibox_loss(loc, conf, priors * 256, scaled) == expected
    assert ops.check_targets(scaled, 5, pixels=True) == []


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("loc", lambda x: x[..., :3], ["(3, 362, 3)", "4"]),
        ("loc", lambda x: x.long(), ["int64"]),
        ("loc", lambda x: spoiled(x, (1, 361, 2), INF), ["loc[1, 361, 2]", "inf", "check_finite"]),
        ("loc", lambda x: x.tolist(), ["list"]),
        ("conf", lambda x: x[:2], ["(2, 362, 5)", "loc", "(3, 362, 4)"]),
        ("conf", lambda x: x[..., :1], ["(3, 362, 1)", "at least 2"]),
        ("conf", lambda x: spoiled(x, (2, 7, 4), NAN), ["conf[2, 7, 4]", "nan", "check_finite"]),
        ("conf", lambda x: x.double() * 1e300, ["float32", "check_finite"]),
        ("conf", lambda x: x[..., :1].expand(-1, -1, 2**40), [2**40, "limit"]),
        ("priors", lambda x: x.repeat(2, 1), ["(724, 4)", "loc", "(362, 4)"]),
        ("priors", lambda x: spoiled(x * 0 + 1, (361, 3), 0), ["priors[361]", "(1, 1, 1, 0)"]),
        ("priors", lambda x: spoiled(x, (5, 0), NAN), ["priors[5]", "nan"]),
        ("targets", lambda x: x[:2], ["length 2", "expected 3"]),
        ("targets", lambda x: [*x[:2], x[2][:, :4]], ["targets[2]", "(5, 4)"]),
        ("targets", lambda x: [*x[:2], x[2].bool()], ["targets[2]", "bool"]),
        ("targets", lambda x: [*x[:2], None], ["targets[2]", "NoneType"]),
        ("targets", lambda x: [*x[:2], x[2].to("meta")], ["meta", "cpu"]),
        ("targets", lambda x: x[0], ["(3, 5)", "list"]),
        ("targets", lambda x: None, ["NoneType"]),
        ("overlap_threshold", lambda _: 1.5, ["1.5", "[0, 1]"]),
        ("neg_pos_ratio", lambda _: -1, ["-1"]),
        ("neg_pos_ratio", lambda _: INF, ["inf"]),
        ("variances", lambda _: (0.1, 0), ["(0.1, 0)"]),
        ("variances", lambda _: (0.1, 0.1, 0.2, 0.2), ["length 4"]),
    ],
)
def test_bad_loss_arguments(name, change, words):
    arguments = dict(zip(("loc", "conf", "priors", "targets"), loss_inputs(), strict=True))
    arguments[name] = change(arguments.get(name))
    with refused(name, *words):
        ops.multibox_loss(**arguments)


_BOXES, _SCORES, _IDXS = random_boxes(6), torch.ones(6), torch.arange(6)
_LOC, _CONF, _PRIORS = torch.zeros(1, 6, 4), torch.zeros(1, 6, 3), torch.ones(6, 4)
_LOSS = (3, 0.5, True, 0, True, 3, 0.5, False)
_HUGE = 2**40


def _priors(**changes):
    return ops.PriorBox(SSD300 | changes)()


REFUSALS = [
    (lambda: ops.box_iou(_BOXES, _BOXES[0]), ["boxes2", "(4,)"]),
    (lambda: ops.box_iou(_BOXES.view(2, 3, 4), _BOXES.view(3, 2, 4)), ["(2, 3, 4)", "broadcast"]),
    (lambda: ops.match_priors(_BOXES, _IDXS[:5], _PRIORS), ["labels", "(5,)", "boxes", "(6, 4)"]),
    (lambda: ops.match_priors(_BOXES, _IDXS + _HUGE, _PRIORS), ["labels[0]", _HUGE]),
    (lambda: ops.match_priors(_BOXES, _IDXS, _PRIORS[:0]), ["priors", "(0, 4)"]),
    (lambda: ops.nms(_BOXES, _SCORES[:, None], 0.5), ["scores", "(6, 1)", "(6,)"]),
    (lambda: ops.nms(_BOXES, spoiled(_SCORES, 4, NAN), 0.5), ["scores[4]", "nan"]),
    (lambda: ops.nms(spoiled(_BOXES, (2, 1), INF), _SCORES, 0.5), ["boxes[2, 1]", "inf"]),
    (lambda: ops.nms(_BOXES, _SCORES, NAN), ["iou_threshold", "nan"]),
    (lambda: ops.nms(_BOXES, _SCORES, "0.5"), ["iou_threshold", "'0.5'"]),
    (lambda: ops.nms(_BOXES[0].expand(_HUGE, 4), _SCORES[0].expand(_HUGE), 0), ["boxes", "limit"]),
    (lambda: ops.batched_nms(_BOXES, _SCORES, _IDXS[:3], 0.5), ["idxs", "(3,)"]),
    (lambda: ops.batched_nms(_BOXES, _SCORES, None, 0.5), ["idxs"]),
    (lambda: ops.ssd_detect(_LOC, _CONF, _PRIORS, 0), ["top_k", 0]),
    (lambda: ops.ssd_detect(_LOC, _CONF, _PRIORS, _HUGE), ["top_k", _HUGE, "limit"]),
    (lambda: ops.ssd_detect(*(x.expand(_HUGE, 6, -1) for x in (_LOC, _CONF)), _PRIORS), ["limit"]),
    (lambda: ops.ssd_detect(_LOC, _CONF, _PRIORS, 5, NAN), ["conf_threshold", "nan"]),
    (lambda: ops.ssd_detect(_LOC, _CONF, _PRIORS, 5, 0, -0.5), ["nms_threshold", -0.5]),
    (lambda: ops.ssd_detect(_LOC, _CONF / 0, _PRIORS), ["scores[0, 0, 0]", "nan"]),
    (lambda: ops.ssd_detect(_LOC + INF, _CONF, _PRIORS), ["loc[0, 0, 0]", "inf"]),
    (lambda: _priors(steps=[8, 16]), ["steps", 2, "feature_maps", 6]),
    (lambda: _priors(aspect_ratios=[[2]]), ["aspect_ratios", 1, 6]),
    (lambda: _priors(aspect_ratios=[2] * 6), ["aspect_ratios", "for each level"]),
    (lambda: _priors(aspect_ratios=[[2, -3]] * 6), ["aspect_ratios[0][1]", -3]),
    (lambda: _priors(min_sizes=[1, 1, 0, 1, 1, 1]), ["min_sizes[2]", 0]),
    (lambda: _priors(min_dim=-1), ["min_dim", -1]),
    (lambda: _priors(feature_maps=[0] * 6), ["feature_maps[0]", 0]),
    (lambda: _priors(feature_maps=[_HUGE] * 6), ["feature_maps", "limit"]),
    (lambda: ops.PriorBox({"min_dim": 300}), ["cfg", "steps"]),
    (lambda: ops.gather(_BOXES, 2, _IDXS[None]), ["dim", 2, "input"]),
    (lambda: ops.gather(_BOXES, 1, _IDXS[None]), ["index[0, 4]", "input", "[0, 3]"]),
    (lambda: ops.gather(_SCORES, 0, _IDXS + 2**32), ["index[0]", 2**32]),
    (lambda: ops.gather(_SCORES, 0, _IDXS - 1), ["index[0]", -1]),
    (lambda: ops.gather(_BOXES, 0, _IDXS[None]), ["index", "(1, 6)", "input", "(6, 4)"]),
    (lambda: ops.gather(_BOXES, 0, _IDXS), ["index", "(6,)", "rank"]),
    (lambda: ops.gather(_SCORES, 0, _SCORES), ["index", "float32"]),
    (lambda: ops.Detect(3, 1, 5, 0.1, 0.5), ["bkg_label", 1]),
    (lambda: ops.Detect(4, 0, 5, 0.1, 0.5)(_LOC, _CONF[0], _PRIORS), ["num_classes", 4, 3]),
    (lambda: ops.Detect(3, 0, 5, 0.1, 2)(_LOC, _CONF, _PRIORS), ["nms_thresh", 2]),
    (lambda: ops.MultiBoxLoss(3, 0.5, True, 2, *_LOSS[4:]), ["bkg_label", 2]),
    (lambda: ops.MultiBoxLoss(21, *_LOSS[1:])((_LOC, _CONF, _PRIORS), []), ["num_classes", 21]),
    (lambda: ops.MultiBoxLoss(*_LOSS)(_LOC, []), ["predictions"]),
    (lambda: ops.check_targets([], 1), ["num_classes", 1]),
    (lambda: ops.check_targets(None, 2), ["targets", "None"]),
]


@pytest.mark.any_isa
@pytest.mark.parametrize(("call", "words"), REFUSALS)
def test_refusals(call, words):
    with refused(*words):
        call()


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([1, 2, 3], "start at 1"),
        ([0, 1, 2, 3], "so be 5"),
        ([0, 1, 2, 3, 4, 5], "so be 7"),
        ([1, 18, 44], "identifiers"),
        ([0, -1], "pads"),
        ([0.25], "another order"),
        ([NAN], "missing"),
    ],
)
def test_check_targets_explains_labels(labels, cause):
    problems = ops.check_targets(([[0, 0, 1, 1, label]] for label in labels), 4)
    assert [p.image for p in problems] == [i for i, x in enumerate(labels) if x not in (0, 1, 2)]
    assert all(p.kind == "label" and cause in p.cause for p in problems)


def test_check_targets_lists_everything():
    targets = [
        np.array([[0, 0, 1, 1, 0], [5, 5, 9, 9, 7], [0.5, 0, 0.5, 1, 0]]),
        [],
        {"boxes": []},
        torch.tensor([[1, 0, 0, 1, 0]], dtype=torch.bfloat16, requires_grad=True),
        torch.ones(2, 4),
        None,
    ]
    problems = ops.check_targets(targets, 3)
    assert [(p.image, p.row, p.kind) for p in problems] == [
        (0, 1, "label"),
        (0, 1, "box"),
        (0, 2, "box"),
        (2, None, "shape"),
        (3, 0, "box"),
        (4, None, "shape"),
        (5, None, "shape"),
    ]
    assert str(problems[1]).startswith("image 0, row 1: box (5, 5, 9, 9) is not normalised; ")
    assert "swapped" in problems[4].cause
    assert "width and height" in ops.check_targets([[[0.5, 0.5, 0.1, 0.1, 0]] * 2], 2)[0].cause


@pytest.mark.parametrize(("name", "rows"), [("bccd", [3950, 4004]), ("raccoon", [])])
def test_check_targets_on_real_annotations(name, rows):
    data = real_data(f"detection/{name}.npz")
    starts = data["offsets"]
    sizes = np.repeat(np.tile(data["sizes"], 2), np.diff(starts), axis=0)
    targets = np.split(np.column_stack([data["boxes"] / sizes, data["labels"]]), starts[1:-1])
    problems = ops.check_targets(targets, len(data["classes"]) + 1)
    assert [starts[p.image] + p.row for p in problems] == rows
    assert all("has no area" in p.message for p in problems)
