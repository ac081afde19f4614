"""Sizes that reach each path of the shared MLP's kernels."""

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import assert_repeatable, assert_same_as_cpu, needs_kernels

pytestmark = needs_kernels


def arguments(rows, k, c, groups):
    x, weight, bias = (
        torch.randn(shape, dtype=torch.float64, requires_grad=True)
        for shape in ((rows, k), (c, k), (c,))
    )
    linear = (weight, bias) if c else (None, None)
    return x, *linear, torch.randint(groups, (rows,)) if groups else None, groups or None, True


# More blocks of rows than a warp has lanes; two words of winners; and each stage absent.
@pytest.mark.parametrize("sizes", [(1100, 2, 3, 0), (20, 3, 70, 4), (20, 35, 0, 30), (9, 3, 0, 0)])
def test_stages(sizes):
    assert_same_as_cpu(ops.shared_mlp_layer, *arguments(*sizes))


def test_sums_repeat():
    assert_repeatable(ops.shared_mlp_layer, *arguments(40, 3, 5, 4))
