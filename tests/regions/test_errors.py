"""Bad input is refused with a message that says what is wrong."""

import math

import pytest
import torch

import sureops.torch as ops
from tests.support import refused, spoiled

pytestmark = pytest.mark.any_isa

ROIS = torch.ones(4, 5)


@pytest.mark.parametrize("function", ["roi_align", "roi_pool"])
@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("input", torch.ones(3, 8, 8), ["(3, 8, 8)", "4-D"]),
        ("input", torch.ones(2, 3, 8, 8).long(), ["int64"]),
        ("boxes", torch.ones(4, 4), ["(4, 4)", "(K, 5)", "image column"]),
        ("boxes", torch.ones(5), ["(5,)"]),
        ("boxes", [torch.ones(1, 4), torch.ones(1, 5)], ["boxes[1]", "(1, 5)"]),
        ("boxes", [torch.ones(1, 4)] * 3, ["is 2", "2 images"]),
        ("boxes", spoiled(ROIS, (3, 0), 2), ["boxes[3, 0] is 2", "2 images"]),
        ("boxes", spoiled(ROIS, (1, 0), -1), ["boxes[1, 0] is -1"]),
        ("boxes", spoiled(ROIS, (2, 0), 0.5), ["boxes[2, 0] is 0.5", "whole"]),
        ("boxes", spoiled(ROIS, (2, 3), math.nan), ["boxes[2, 3] is nan", "finite"]),
        ("boxes", spoiled(ROIS, (0, 0), math.inf), ["boxes[0, 0] is inf", "finite"]),
        ("output_size", (2, 0), ["(2, 0)"]),
        ("output_size", (2, 2, 2), ["expected 2"]),
        ("spatial_scale", math.inf, ["inf", "finite"]),
    ],
)
def test_rois(function, name, value, words):
    arguments = {"input": torch.ones(2, 3, 8, 8), "boxes": ROIS, "output_size": 2}
    with refused(function, name, *words):
        getattr(ops, function)(**arguments | {name: value})


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("boxes", torch.ones(3, 5), ["(3, 5)"]),
        ("boxes", spoiled(torch.ones(3, 4), (1, 2), math.inf), ["finite"]),
        ("scores", torch.tensor([1, math.nan, 1]), ["scores[1]"]),
        ("idxs", torch.ones(2), ["(2,)"]),
        ("order", "best", ["index"]),
    ],
)
def test_nms(name, value, words):
    arguments = {"boxes": torch.ones(3, 4), "scores": torch.ones(3), "iou_threshold": 0.5}
    with refused("pixel_nms", name, *words):
        ops.pixel_nms(**arguments | {name: value})


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("inputs", torch.ones(3), ["(3,)", "(n, C)"]),
        ("targets", torch.tensor([0, 8, 1]), ["targets[1] is 8", "7 classes"]),
        ("targets", torch.ones(3), ["float32"]),
        ("targets", torch.tensor([0, 1]), ["(2,)", "(3, 7)"]),
        ("weight", torch.ones(7), ["targets[2] is 7"]),
        ("weight", torch.ones(8), ["(8,)", "(7,)"]),
        ("alpha", math.nan, ["finite"]),
        ("gamma", -1, [-1]),
        ("first_class", 2, [2]),
        ("reduction", "max", ["mean"]),
    ],
)
def test_focal_loss(name, value, words):
    arguments = {"inputs": torch.ones(3, 7), "targets": torch.tensor([0, 1, 7])}
    with refused("class_focal_loss", name, *words):
        ops.class_focal_loss(**arguments | {name: value})


def test_dense_targets_must_match():
    with refused("sigmoid_focal_loss", "targets", "(3,)", "(3, 7)"):
        ops.sigmoid_focal_loss(torch.ones(3, 7), torch.ones(3))
