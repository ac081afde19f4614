"""Sizes that reach each path of the indexing family's kernels."""

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import assert_same_as_cpu, needs_kernels

pytestmark = needs_kernels


def test_sort_in_several_passes():
    assert_same_as_cpu(ops.index_sort, torch.randint(900, (2500,)), 899)
    assert_same_as_cpu(ops.index_sort, torch.randint(-(2**15), 2**15, (2500,), dtype=torch.int16))


@pytest.mark.parametrize("op", ["add", "sub", "mul", "div"])
def test_sampled_op(op):
    left, right = (torch.rand(n, 37).add(1).requires_grad_() for n in (9, 50))
    assert_same_as_cpu(ops.sampled_op, left, right, torch.randint(9, (50,)), None, op)
