"""Sizes that reach each path of the flow family's kernels."""

import math

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import assert_repeatable, assert_same_as_cpu, deterministic, needs_kernels
from tests.support import FLOATS, LAYOUTS

pytestmark = needs_kernels


def leaf(*shape, dtype=torch.float64, layout=torch.clone):
    return layout(torch.randn(shape).to(dtype)).requires_grad_()


@pytest.mark.parametrize(
    "options",
    [
        {"patch_size": (7, 9)},  # Tiles that share rows, and several of them.
        {"patch_size": (4, 15), "dilation_patch": 2, "mean": True},
        {"patch_size": 3, "dilation_patch": 5},  # Too far apart to share.
        {"patch_size": 3, "kernel_size": 3, "padding": 2},
        {"patch_size": 2, "kernel_size": (2, 3), "stride": (2, 3), "dilation": 2},
    ],
)
def test_correlation(options):
    input1, input2 = leaf(2, 9, 7, 6), leaf(2, 9, 7, 6)
    assert_same_as_cpu(ops.correlation, input1, input2, **options)
    assert_same_as_cpu(ops.correlation, input1.detach(), input2, **options)


@pytest.mark.parametrize("dtypes", [(d, d) for d in FLOATS] + [(torch.float16, torch.float32)])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_dtypes_and_layouts(dtypes, layout):
    close = dict.fromkeys(["rtol", "atol"], max(2 * torch.finfo(dtypes[0]).eps, 1e-4))
    first, second = (leaf(2, 2, 4, 5, dtype=dtype, layout=layout) for dtype in dtypes)
    assert_same_as_cpu(ops.correlation, first, second, patch_size=3, **close)
    assert_same_as_cpu(ops.warp, first, second, **close)
    assert_same_as_cpu(ops.channel_norm, first, **close)


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
def test_warp_with_wild_flows_in_both_modes(mode):
    input, flow = leaf(2, 3, 6, 7), leaf(2, 2, 6, 7, layout=lambda flow: 3 * flow)
    flow.data[0, 0, 1, :4] = torch.tensor([math.nan, math.inf, -1e30, 0])
    assert_same_as_cpu(ops.warp, input, flow, mode)
    with deterministic():
        assert_same_as_cpu(ops.warp, input, flow, mode)
    assert_repeatable(ops.warp, input, flow, mode)
