"""Sizes that reach each path of the sparse convolution's kernels."""

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import (
    assert_refused_as_on_cpu,
    assert_repeatable,
    assert_same_as_cpu,
    needs_kernels,
)
from tests.sparse_conv.reference import voxels
from tests.support import FLOATS

pytestmark = needs_kernels


@pytest.mark.parametrize("count", [0, 70, 2100])
def test_links_come_in_the_order_of_the_cpu(count):
    indices = voxels(count, [9, 20, 30], repeats=count // 10)
    assert_same_as_cpu(ops.submanifold_links, indices, [9, 20, 30], 2, [1, 3, 3])
    assert_same_as_cpu(ops.strided_links, indices, [9, 20, 30], 2, [2, 3, 1], [2, 2, 3], [0, 1, 0])


def convolution(in_channels, out_channels, dtype, links=150):
    """Two tiles of rows. Many have several links through one tap, and the first link has no tap."""
    shapes = (50, in_channels), (out_channels, 3, in_channels), (out_channels,)
    features, weight, bias = (torch.randn(shape).to(dtype).requires_grad_() for shape in shapes)
    ends = torch.arange(links) % 50, torch.randint(70, (links,))
    return features, weight, *ends, torch.tensor([1, 60, 60, links]), 70, bias


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("channels", [(5, 7), (40, 72)], ids=["narrow", "aligned"])
def test_each_product(dtype, channels):
    tolerance = max(2 * torch.finfo(dtype).eps, 1e-4)
    arguments = convolution(*channels, dtype)
    assert_same_as_cpu(ops.sparse_conv, *arguments, rtol=tolerance, atol=tolerance)


def test_mixed_dtypes_compute_in_float32():
    features, *others = convolution(8, 3, torch.float32)
    features = features.detach().half().requires_grad_()
    assert_same_as_cpu(ops.sparse_conv, features, *others, rtol=2e-3, atol=1e-4)


def test_a_long_tap_is_summed_in_parts():
    assert_same_as_cpu(ops.sparse_conv, *convolution(2, 3, torch.float64, links=1600))


def test_sums_repeat():
    arguments = convolution(4, 3, torch.float32, links=300)
    assert_repeatable(ops.sparse_conv, *arguments)
    assert_repeatable(ops.sparse_pool, arguments[0], *arguments[2:6], "mean")


@pytest.mark.parametrize(("column", "value"), [(0, 2), (1, -3), (2, 2**40)])
def test_a_voxel_outside_the_grid(column, value):
    indices = voxels(300, [20, 30]).long()
    indices[[280, 290], column] = value
    assert_refused_as_on_cpu(ops.submanifold_links, indices, [20, 30], 2, 3)
    assert_refused_as_on_cpu(ops.strided_links, indices, [20, 30], 2, 3)
    assert_refused_as_on_cpu(ops.sparse_to_dense, torch.ones(300, 1), indices, [20, 30], 2)
