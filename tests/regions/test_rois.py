"""RoIAlign and RoIPool against the reference, on each path of the kernels."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import sureops
import sureops.torch as ops
from tests.regions import reference
from tests.regions.reference import random_rois
from tests.support import FLOATS, LAYOUTS, assert_same_bits_for_any_threads, result_and_gradients

LAYOUTS = LAYOUTS | {"channels last": lambda x: x.contiguous(memory_format=torch.channels_last)}
BOTH = pytest.mark.parametrize("name", ["roi_align", "roi_pool"])


def with_gradient(function, input, *args, **options):
    return result_and_gradients(lambda x: function(x, *args, **options), input)


def assert_as_reference(name, *args, tolerance=None, **options):
    actual = with_gradient(getattr(ops, name), *args, **options)
    expected = with_gradient(getattr(reference, name), *args, **options)
    assert_close(actual, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("count", [1, 14])  # Rows on demand, and a shared window.
@pytest.mark.parametrize("ratio", [0, 1, 2, 11])
@pytest.mark.parametrize("aligned", [False, True])
def test_align(count, ratio, aligned):
    input, rois = torch.randn(2, 3, 45, 37).double(), random_rois(count, 2, 90, 74)
    assert_as_reference("roi_align", input, rois, (3, 2), 0.5, ratio, aligned)


@pytest.mark.parametrize("count", [1, 14])
@pytest.mark.parametrize("rounded", [False, True])
def test_pool_gives_ties_to_the_first(count, rounded):
    input, rois = torch.randint(9, (2, 3, 25, 37)).double(), random_rois(count, 2, 50, 74).round()
    assert_as_reference("roi_pool", input, rois, (3, 4), 0.5, rounded=rounded)


@BOTH
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("channels", [1, 16, 37])
def test_dtypes_and_channels(name, dtype, channels):
    input = torch.randn(2, channels, 7, 19).to(dtype)
    rois = (random_rois(4, 2, 7, 19) * 4).round() / 4
    tolerance = max(8 * torch.finfo(dtype).eps, 1e-5)
    assert_as_reference(name, input, rois.to(dtype), (4, 4), tolerance=tolerance)


@BOTH
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("count", [1, 9])
def test_layouts(name, layout, count):
    input, rois = torch.randn(2, 19, 12, 21).double(), random_rois(count, 2, 12, 21)
    assert_as_reference(name, layout(input), rois.T.contiguous().T, (2, 3))


@BOTH
@pytest.mark.parametrize("bins", [(1, 1), (23, 17), (2, 300)])
def test_several_tiles_of_bins(name, bins):
    rois = torch.tensor([[0, -1.3, 0.4, 8.2, 6.1]]).double()
    assert_as_reference(name, torch.randn(1, 2, 6, 9).double(), rois, bins)


def test_several_bands_of_rows():
    rois = torch.cat([random_rois(5, 1, 100, 170), torch.tensor([[2, 3, 90, 150, 290]])])
    assert_as_reference("roi_align", torch.randn(3, 1, 300, 170).double(), rois, (5, 3), 1.0, 2)


@pytest.mark.cpu_only
def test_a_map_too_large_for_a_window():
    input = torch.randn(1, 1, 600, 600)
    rois = torch.tensor([[0, 0, 0, 600, 600.0]] * 4)
    expected = torch.nn.functional.avg_pool2d(input, 100).expand(4, -1, -1, -1)
    assert_close(ops.roi_align(input, rois, 6, aligned=True), expected)


@pytest.mark.parametrize("ratio", [0, 1])
def test_samples_at_the_edges(ratio):
    starts = [-2.5, -1.5, -1, -0.5, 2.5, 3, 3.5, 4]
    rois = torch.tensor([[0, x, y, x + 1, y] for x in starts for y in starts])
    assert_as_reference("roi_align", torch.randn(1, 2, 4, 4), rois, (1, 1), 1.0, ratio)


@pytest.mark.parametrize("side", [1e4, 2.0**30, 2.0**50])
def test_a_huge_box_takes_only_the_samples_on_the_map(side):
    input = torch.rand(1, 2, 5, 6).double()
    rois = torch.tensor([[0, -side, 0, side, 5]], dtype=torch.float64)
    # The samples lie one pixel apart, so those on the map are the same for any such box.
    small = reference.roi_align(input, torch.tensor([[0, -10, 0, 10, 5.0]]), (2, 1))
    assert_close(ops.roi_align(input, rois, (2, 1)) * side, small * 10)
    assert_close(ops.roi_pool(input, rois, 1)[0, :, 0, 0], input[0].amax((1, 2)))


@BOTH
def test_boxes_that_overflow_give_finite_results(name):
    ends = [-3e38, -1e20, 0, 3, 1e20, 3e38]
    rois = torch.tensor([[0, low, 0, high, 2] for low in ends for high in ends])
    for scale in (1.0, 1e10, -1.0):
        results = with_gradient(getattr(ops, name), torch.rand(1, 1, 4, 5), rois, 3, scale)
        assert all(result.isfinite().all() for result in results)


def test_higher_derivatives_of_align():
    input, rois = torch.randn(2, 1, 3, 4).double().requires_grad_(), random_rois(3, 2, 3, 4)
    function = partial(ops.roi_align, boxes=rois, output_size=2)
    assert torch.autograd.gradcheck(function, input, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, input, check_fwd_over_rev=True, fast_mode=True)


def test_nan_never_wins():
    input = torch.tensor([[[[math.nan, -5, -7, math.nan, math.nan, -math.inf]]]])
    out, grad = with_gradient(ops.roi_pool, input, torch.tensor([[0, 0, 0, 7, 0]]), (1, 4))
    assert out.flatten().tolist() == [-5, -7, torch.finfo().min, 0]
    assert grad.flatten().tolist() == [0, -1.25, 0.5, 0, 0, 0]


@BOTH
@pytest.mark.parametrize(
    ("shape", "count"), [((2, 3, 4, 5), 0), ((0, 3, 4, 5), 0), ((2, 0, 4, 5), 2), ((2, 3, 0, 5), 2)]
)
def test_empty(name, shape, count):
    out, grad = with_gradient(getattr(ops, name), torch.ones(shape), torch.ones(count, 5), 2)
    assert_close((out, grad), (torch.zeros(count, shape[1], 2, 2), torch.zeros(shape)))


@BOTH
def test_a_list_has_the_boxes_of_each_image(name):
    input, rois = torch.randn(3, 2, 9, 9), random_rois(5, 1, 9, 9).float()
    rois[3:, 0] = 2
    parts = [rois[:3, 1:], rois[:0, 1:], rois[3:, 1:]]
    expected = getattr(ops, name)(input, rois, (2, 2))
    assert_close(getattr(ops, name)(input, parts, 2), expected)
    for boxes in ([part.numpy() for part in parts], rois.tolist()):
        np.testing.assert_array_equal(getattr(sureops, name)(input.numpy(), boxes, 2), expected)


@BOTH
@pytest.mark.cpu_only
@pytest.mark.parametrize("channels", [3, 40])
def test_the_same_bits_for_any_threads(name, channels):
    input, rois = torch.randn(1, channels, 60, 70), random_rois(150, 1, 60, 70)
    assert_same_bits_for_any_threads(lambda: with_gradient(getattr(ops, name), input, rois, 7))
