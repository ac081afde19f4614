"""Sizes that reach each path of the spline family's kernels."""

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import (
    assert_refused_as_on_cpu,
    assert_repeatable,
    assert_same_as_cpu,
    needs_kernels,
)
from tests.support import spoiled

pytestmark = needs_kernels
SPLINE = torch.tensor([3, 2]), torch.tensor([1, 0], dtype=torch.uint8)


def leaf(*shape, dtype=torch.float64):
    return torch.rand(shape).to(dtype).requires_grad_()


def convolution(edges, inputs, outputs, dtype=torch.float64):
    graph = (
        leaf(20, inputs, dtype=dtype),
        torch.randint(20, (2, edges)),
        leaf(edges, 2, dtype=dtype),
    )
    root = leaf(inputs, outputs, dtype=dtype), leaf(outputs, dtype=dtype)
    return *graph, leaf(6, inputs, outputs, dtype=dtype), *SPLINE, 1, True, *root


# A thread for each result; tiles, in several panels; the weight's gradient in parts.
@pytest.mark.parametrize("sizes", [(30, 3, 5), (240, 66, 70), (800, 2, 3)])
def test_spline_conv(sizes):
    assert_same_as_cpu(ops.spline_conv, *convolution(*sizes))


def test_weighting_by_tiles():
    floats = [leaf(*shape, dtype=torch.float32) for shape in [(350, 64), (40, 64, 64), (350, 3)]]
    assert_same_as_cpu(
        ops.spline_weighting, *floats, torch.randint(40, (350, 3)), rtol=1e-4, atol=1e-3
    )


def test_the_bits_repeat():
    assert_repeatable(ops.spline_conv, *convolution(260, 64, 64, torch.float32))


def test_refusals():
    x, edge_index, pseudo, weight, sizes, is_open, *_ = convolution(9, 2, 2)
    for given in [
        (edge_index, spoiled(pseudo.detach(), (4, 1), -1), weight, sizes),
        (edge_index, pseudo, weight, spoiled(sizes, 1, 0)),
        (edge_index, pseudo, weight[:5], sizes),
        (spoiled(edge_index, (1, 3), 20), pseudo, weight, sizes),
    ]:
        assert_refused_as_on_cpu(ops.spline_conv, x, *given, is_open)
