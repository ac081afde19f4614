"""Sizes that reach each path of the shift's kernels."""

import math

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import assert_repeatable, assert_same_as_cpu, needs_kernels
from tests.support import FLOATS, LAYOUTS

pytestmark = needs_kernels

LAYOUTS = LAYOUTS | {
    "channels last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "broadcast": lambda x: x[:1].expand_as(x),
}
# Several pieces; rows narrower and wider than a warp; more shares than lanes; no result rows.
SHAPES = [(1, 3, 90, 25), (2, 2, 17, 70), (1, 2, 1100, 1), (40, 2, 4, 32), (2, 3, 1, 5)]


def tensors_for(shape, dtype=torch.float64, layout=torch.clone):
    xpos, ypos = 2 * torch.randn(2, shape[1], dtype=torch.promote_types(dtype, torch.float32))
    xpos[0], xpos[2::2] = 0, 1e-10
    input = layout(torch.randn(shape).to(dtype))
    return [tensor.requires_grad_() for tensor in (input, xpos.clone(), ypos.clone())]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.parametrize("position_grad", ["sign", "exact"])
def test_values_and_gradients(shape, stride, position_grad):
    assert_same_as_cpu(ops.shift, *tensors_for(shape), stride, position_grad=position_grad)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_dtypes_and_layouts(dtype, layout):
    tolerance = max(2 * torch.finfo(dtype).eps, 1e-4)
    tensors = tensors_for((2, 9, 6, 5), dtype, layout)
    assert_same_as_cpu(ops.shift, *tensors, position_grad="exact", rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("samples", [0, 2])
@pytest.mark.parametrize("axis", [1, 2])
def test_wild_positions(samples, axis):
    tensors = tensors_for((samples, 5, 6, 3))
    tensors[axis].data[1:] = torch.tensor([math.nan, -math.inf, 1e30, -3e9])
    assert_same_as_cpu(ops.shift, *tensors, 2)


def test_sums_repeat():
    assert_repeatable(ops.shift, *tensors_for((3, 2, 90, 25), torch.float32), position_grad="exact")
