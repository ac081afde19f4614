"""Sizes that reach each path of the filters family's kernels."""

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import assert_repeatable, assert_same_as_cpu, needs_kernels
from tests.support import FLOATS

pytestmark = needs_kernels


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape).to(dtype).requires_grad_()


@pytest.mark.parametrize("pad", [(2, 1), (1, 2), (-1, 3), (-2, 9)])
@pytest.mark.parametrize(("up", "down"), [(1, 1), (2, 1), (1, 2), (3, 2)])
def test_upfirdn2d(up, down, pad):
    assert_same_as_cpu(ops.upfirdn2d, leaf(1, 2, 19, 6), torch.randn(4, 4), up, down, pad)


# By columns; by planes, with packs and without; several pieces.
@pytest.mark.parametrize("shape", [(19, 5), (3, 2, 7), (2, 3, 72), (2, 3, 135), (1, 2, 1200)])
@pytest.mark.parametrize("dtype", FLOATS)
def test_fused_leaky_relu(shape, dtype):
    close = dict.fromkeys(["rtol", "atol"], max(2 * torch.finfo(dtype).eps, 1e-4))
    input, bias = leaf(*shape, dtype=dtype), leaf(shape[1], dtype=dtype)
    assert_same_as_cpu(ops.fused_leaky_relu, input, bias, **close)
    assert_same_as_cpu(ops.fused_leaky_relu, input.detach(), bias, **close)


def test_the_bias_gradient_repeats():
    input, bias = leaf(40, 2, 80, dtype=torch.float32), leaf(2, dtype=torch.float32)
    assert_repeatable(ops.fused_leaky_relu, input, bias)
