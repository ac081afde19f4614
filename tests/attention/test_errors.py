"""Bad input is refused with a message that says what is wrong."""

import math

import pytest
import torch

import sureops.torch as ops
from tests.support import refused

pytestmark = pytest.mark.any_isa

ATTENTION = {
    "value": torch.ones(2, 14, 3, 4),
    "spatial_shapes": torch.tensor([[3, 4], [1, 2]]),
    "level_start_index": torch.tensor([0, 12]),
    "sampling_locations": torch.ones(2, 5, 3, 2, 6, 2),
    "attention_weights": torch.ones(2, 5, 3, 2, 6),
}
DCNV3 = {
    "input": torch.ones(1, 5, 6, 8),
    "offset": torch.ones(1, 5, 6, 36),
    "mask": torch.ones(1, 5, 6, 18),
    "padding": 1,
    "groups": 2,
}


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("value", torch.ones(2, 14, 12), ["(2, 14, 12)", "4-D"]),
        ("value", torch.ones(2, 14, 4, 3), ["(2, 14, 4, 3)", "sampling_locations"]),
        ("value", torch.ones(2, 14, 3, 4).long(), ["int64"]),
        ("value", torch.ones(2, 13, 3, 4), ["level 1", "spatial_shapes", "row 14", 13]),
        ("spatial_shapes", [[3, 4], [0, 2]], ["level 1", "(0, 2)"]),
        ("spatial_shapes", [[2**40, 2**40], [1, 2]], ["level 0", "past", 14]),
        ("spatial_shapes", [[3, 4]], ["(1, 2)", "(2, 2)", "sampling_locations"]),
        ("spatial_shapes", torch.ones(2, 2), ["float32"]),
        ("level_start_index", [0, -1], ["level 1", -1]),
        ("level_start_index", [0, 12, 14], ["(3,)", "spatial_shapes"]),
        ("sampling_locations", torch.ones(2, 5, 3, 2, 6, 3), ["(2, 5, 3, 2, 6, 2)"]),
        ("sampling_locations", torch.ones(2, 5, 3, 12, 2), ["6-D"]),
        ("attention_weights", torch.ones(2, 5, 3, 12), ["(2, 5, 3, 12)", "(2, 5, 3, 2, 6)"]),
        ("attention_weights", torch.ones(2, 5, 3, 2, 6).double(), ["float64", "float32"]),
    ],
)
def test_attention(name, value, words):
    with refused("ms_deform_attn", name, *words):
        ops.ms_deform_attn(**ATTENTION | {name: value})


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("input", torch.ones(5, 6, 8), ["4-D"]),
        ("input", torch.ones(1, 5, 6, 7), ["(1, 5, 6, 7)", "groups", 2]),
        ("offset", torch.ones(1, 36, 5, 6), ["(1, 5, 6, 36)", "channels last"]),
        ("mask", torch.ones(1, 18, 5, 6), ["(1, 5, 6, 18)", "channels last"]),
        ("mask", torch.ones(1, 5, 6, 9), ["(1, 5, 6, 9)", "(1, 5, 6, 18)"]),
        ("mask", torch.ones(1, 5, 6, 18).double(), ["float64", "float32"]),
        ("kernel_size", (3, 0), ["(3, 0)"]),
        ("kernel_size", (3, 3, 3), ["expected 2"]),
        ("kernel_size", 9, ["no output pixel"]),
        ("stride", 0, ["(0, 0)"]),
        ("padding", (1, -1), ["(1, -1)"]),
        ("dilation", -2, ["(-2, -2)"]),
        ("groups", 0, [0]),
        ("offset_scale", math.nan, ["finite"]),
        ("offset_scale", 1e300, ["finite", "float32"]),
        ("remove_center", 2, [2]),
    ],
)
def test_dcnv3(name, value, words):
    with refused("dcnv3", name, *words):
        ops.dcnv3(**DCNV3 | {name: value})
