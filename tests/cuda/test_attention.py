"""Sizes that reach each path of the attention kernels."""

import pytest
import torch

import sureops.torch as ops
from tests.attention.inputs import GEOMETRIES, convolution, pyramid
from tests.cuda.support import assert_repeatable, assert_same_as_cpu, needs_kernels
from tests.support import FLOATS

pytestmark = needs_kernels


def with_grad(arguments):
    return [
        x.requires_grad_() if torch.is_tensor(x) and x.is_floating_point() else x for x in arguments
    ]


# With and without packs: a team of one lane, one with idle lanes, and a warp that loops.
@pytest.mark.parametrize("channels", [1, 4, 7, 20, 33, 132])
def test_teams(channels):
    assert_same_as_cpu(ops.ms_deform_attn, *with_grad(pyramid(channels=channels, points=2)))


@pytest.mark.parametrize("dtype", FLOATS)
def test_dtypes(dtype):
    tolerance = max(4 * torch.finfo(dtype).eps, 1e-4)
    arguments = with_grad(pyramid(points=2, dtype=dtype))
    assert_same_as_cpu(ops.ms_deform_attn, *arguments, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("geometry", GEOMETRIES[:4])
def test_dcnv3(geometry):
    assert_same_as_cpu(ops.dcnv3, *with_grad(convolution(*geometry)))


def test_sums_repeat():
    assert_repeatable(ops.ms_deform_attn, *with_grad(pyramid(queries=20, dtype=torch.float32)))
