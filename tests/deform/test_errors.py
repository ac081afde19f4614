import pytest
import torch

import sureops.torch as ops
from tests.deform.reference import NAMES, Layer
from tests.support import refused

pytestmark = pytest.mark.any_isa


def stretched(*shape):
    return torch.zeros(()).expand(shape)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"input": torch.zeros(2, 4, 5, 6, dtype=torch.uint8)}, ["input", "uint8"]),
        ({"input": [1.0]}, ["input", "list"]),
        ({"offset": None}, ["offset", "not given"]),
        ({"weight": torch.zeros(6, 4, 3, 3).double()}, ["weight", "float64", "float32"]),
        ({"mask": torch.zeros(2, 9, 5, 6, device="meta")}, ["mask", "meta"]),
        ({"input": stretched(4, 5, 6)}, ["input", "(4, 5, 6)", "4-D"]),
        ({"input": stretched(2, 4, 0, 6)}, ["input", "(2, 4, 0, 6)"]),
        ({"weight": stretched(0, 4, 3, 3)}, ["weight", "(0, 4, 3, 3)"]),
        ({"stride": (1, 0)}, ["stride[1]", 0]),
        ({"stride": (1, 1, 1)}, ["stride", "(1, 1, 1)"]),
        ({"stride": range(1, 4)}, ["stride", "(1, 2, 3)"]),
        ({"stride": range(1, 2**60)}, ["stride"]),
        ({"stride": [1]}, ["stride", "(1,)"]),
        ({"stride": 1.5}, ["stride[0]", "integer"]),
        ({"padding": -1}, ["padding[0]", -1]),
        ({"padding": "same"}, ["padding[0]", "integer"]),
        ({"dilation": 0}, ["dilation[0]", 0]),
        ({"weight": stretched(6, 3, 3, 3)}, ["(2, 4, 5, 6)", "(6, 3, 3, 3)"]),
        ({"weight": stretched(6, 1, 3, 3)}, ["4 groups", 6]),
        ({"dilation": (4, 1)}, ["input", "(2, 4, 5, 6)", "(9, 3)"]),
        ({"dilation": 2**62}, ["input", "dilated kernel"]),
        ({"dilation": 2}, ["offset", "(2, 18, 3, 4)", "dilation"]),
        ({"offset": stretched(1, 18, 5, 6)}, ["offset", "(1, 18, 5, 6)", "(2, 18, 5, 6)"]),
        ({"offset": stretched(2, 9, 5, 6)}, ["offset", "(2, 9, 5, 6)", 18]),
        ({"offset": stretched(2, 54, 5, 6)}, ["offset", "3 offset groups"]),
        ({"mask": stretched(2, 18, 5, 6)}, ["mask", "(2, 18, 5, 6)", "(2, 9, 5, 6)"]),
        ({"bias": stretched(5)}, ["bias", "(5,)", "(6,)"]),
        ({"bias": stretched(2, 3)}, ["bias", "(2, 3)", "(6,)"]),
        ({"bias": torch.zeros(6).double()}, ["bias", "float64", "float32"]),
        ({"padding": 2**40}, ["padding", "2^30"]),
        ({"weight": stretched(2**25, 4, 3, 3), "bias": None}, ["weight", "2^24"]),
        ({"input": stretched(2, 4, 5 * 2**20, 6 * 2**20), "stride": 2**20}, ["input", "2^30"]),
    ],
)
def test_refusals(changes, words):
    arguments = dict(zip(NAMES, Layer().tensors(), strict=True), padding=1)
    with refused("deform_conv2d", *words):
        ops.deform_conv2d(**arguments | changes)
    assert ops.deform_conv2d(**arguments).shape == (2, 6, 5, 6)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"groups": 3}, ["groups", 3, 4]),
        ({"groups": 0}, ["groups", 0]),
        ({"in_channels": 2.5}, ["in_channels", 2.5]),
        ({"kernel_size": (3, 3)}, ["kernel_size", "(3, 3)"]),
        ({"padding": -1}, ["padding", -1]),
    ],
)
def test_module_refusals(changes, words):
    with refused("DeformConv3d", *words):
        ops.DeformConv3d(**{"in_channels": 4, "out_channels": 6, "kernel_size": 3} | changes)
