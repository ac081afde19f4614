"""Layers that reach each path of the deformable convolution's kernels. The C tests cut tiles."""

import math

import pytest
import torch

from tests.cuda.support import (
    assert_repeatable,
    assert_same_as_cpu,
    deterministic,
    needs_kernels,
    on_cpu,
    on_device,
)
from tests.deform.reference import Layer
from tests.support import FLOATS, LAYOUTS

pytestmark = needs_kernels

LAYERS = {
    "one thread a sample": Layer(channels=3, offset_groups=3),
    "four threads a sample, 3D": Layer((2, 3, 4), 3),
    "eight threads a sample, across groups": Layer((4, 3), 24, 6, groups=3, offset_groups=2),
    "whole warps": Layer((2, 3), 131, 11, images=1, kernel=(2, 1)),
    "whole warps of packs": Layer((2, 2), 260, 3, images=1, kernel=(2, 1)),
    "several samples for each team": Layer((14, 12), 8, 1, images=1),
    "depthwise": Layer((4, 4), 5, 10, groups=5),
    "strided": Layer((4, 7, 5), stride=(2, 3, 1), padding=(0, 2, 2), dilation=(1, 1, 3)),
    "one column": Layer((5, 1), 2, 1, images=3),
}


def with_grad(tensors):
    return [tensor.requires_grad_() for tensor in tensors]


@pytest.mark.parametrize("layer", LAYERS.values(), ids=LAYERS)
def test_values_and_gradients(layer):
    tensors = with_grad(layer.tensors(torch.float64))
    assert_same_as_cpu(layer.ours, *tensors)
    with deterministic():
        assert_same_as_cpu(layer.ours, *tensors[:3])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("channels", [3, 4])  # One at a time, and in packs.
def test_dtypes_and_layouts(dtype, layout, channels):
    layer = Layer((3, 4), channels, 3)
    tolerance = max(2 * torch.finfo(dtype).eps, 1e-4)
    tensors = with_grad(map(layout, layer.tensors(dtype)))
    assert_same_as_cpu(layer.ours, *tensors, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_wide_layer_multiplies_in_16_bits(dtype):
    layer = Layer((2, 3), 32, 16, images=1)
    tensors = with_grad(layer.tensors(dtype))
    found, expected = on_device(layer.ours, *tensors), on_cpu(layer.ours, *tensors)
    for ours, theirs in zip(found, expected, strict=True):
        tolerance = 2 * torch.finfo(dtype).eps * float(theirs.abs().max())
        torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance)
    assert not torch.equal(found[0], expected[0])


@pytest.mark.parametrize("wanted", range(5))
def test_one_gradient_alone(wanted):
    layer = Layer()
    tensors = layer.tensors(torch.float64)
    tensors[wanted].requires_grad_()
    assert_same_as_cpu(layer.ours, *tensors)


def test_wild_offsets_and_undisplaced_time():
    layer = Layer((2, 3, 3), 2, 2, images=1)
    tensors = layer.tensors(torch.float64)
    tensors[1].view(-1)[1:70:14] = torch.tensor([math.nan, math.inf, -math.inf, 3e9, -1e30])
    tensors[1][:, 6::3] = 0
    with deterministic():
        assert_same_as_cpu(layer.ours, *with_grad(tensors))


def test_deterministic_gradients_repeat():
    layer = Layer((6, 5), offset_groups=2)
    assert_repeatable(layer.ours, *with_grad(layer.tensors()))
