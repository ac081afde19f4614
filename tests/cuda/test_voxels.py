"""Sizes that reach each path of the voxel kernels."""

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import assert_same_as_cpu, needs_kernels

pytestmark = needs_kernels


# The sort takes one block, or a pass for each byte of a 32-bit or a 64-bit key.
@pytest.mark.parametrize(("rows", "size"), [(300, 0.2), (2500, 0.1), (2500, 1e-4)])
@pytest.mark.parametrize("max_voxels", [None, 50])
def test_the_same_bits_as_the_cpu(rows, size, max_voxels):
    points, grid = torch.rand(rows, 4) * 1.1, ([size] * 3, [0, 0, 0, 1, 1, 1])
    assert_same_as_cpu(
        ops.voxelize, points, *grid, 3, max_voxels, pad_with_mean=True, rtol=0, atol=0
    )


@pytest.mark.parametrize("reduce", ["mean", "max"])
@pytest.mark.parametrize("unit", [1, 2**40])  # One key, or one for each column.
def test_scatter(reduce, unit):
    features = torch.randint(5, (2500, 3)).float().requires_grad_()
    assert_same_as_cpu(ops.scatter_voxels, features, torch.randint(-1, 7, (2500, 3)) * unit, reduce)
