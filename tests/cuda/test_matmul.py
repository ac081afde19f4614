"""Sizes that reach each path of the grouped GEMM."""

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import assert_same_as_cpu, needs_kernels
from tests.support import FLOATS

pytestmark = needs_kernels


def leaf(*shape, dtype):
    """Whole numbers, so that TF32 and the order of a sum change nothing."""
    return torch.randint(-2, 3, shape).to(dtype).requires_grad_()


@pytest.mark.parametrize("dtype", FLOATS)
def test_tiles_of_several_segments(dtype):
    x, other, bias = (leaf(*shape, dtype=dtype) for shape in [(80, 19), (3, 19, 70), (3, 70)])
    close = dict.fromkeys(["rtol", "atol"], max(8 * torch.finfo(dtype).eps, 1e-4))
    assert_same_as_cpu(ops.segment_matmul, x, torch.tensor([0, 70, 70, 80]), other, bias, **close)


def test_a_long_product_goes_to_the_host_beside_a_short_one():
    shapes = [(2, 8200), (3, 4)], [(8200, 3), (4, 5)], [(3,), (5,)]
    lists = [[leaf(*shape, dtype=torch.float64) for shape in group] for group in shapes]
    assert_same_as_cpu(ops.grouped_matmul, *lists)
