"""Results and gradients against the reference, on each path of the kernels."""

import math

import pytest
import torch
from torch.testing import assert_close

import sureops.torch as ops
from tests.attention import reference
from tests.attention.inputs import GEOMETRIES, convolution, pyramid
from tests.support import LAYOUTS, assert_same_bits_for_any_threads, threads
from tests.torch_cases import backward


def with_gradients(function, *arguments, wanted=None):
    arguments = [x.detach() if torch.is_tensor(x) else x for x in arguments]
    floats = [x for x in arguments if torch.is_tensor(x) and x.is_floating_point()]
    leaves = [x.requires_grad_() for i, x in enumerate(floats) if wanted in (None, i)]
    result = function(*arguments)
    return [result.detach(), *backward(result, leaves)]


def assert_as_reference(name, *arguments, **tolerances):
    actual = with_gradients(getattr(ops, name), *arguments)
    assert_close(actual, with_gradients(getattr(reference, name), *arguments), **tolerances)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("channels", [1, 5, 16, 32, 48, 115, 128])
@pytest.mark.parametrize("queries", [2, 45])  # In place, and through a compact copy.
def test_attention_of_any_width(dtype, channels, queries):
    tolerance = 1e-3 if dtype == torch.float32 else 1e-10
    arguments = pyramid(queries=queries, channels=channels, dtype=dtype)
    assert_as_reference("ms_deform_attn", *arguments, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("points", [1, 3, 17, 32, 33, 70])
def test_attention_with_any_number_of_points(points):
    assert_as_reference("ms_deform_attn", *pyramid(queries=35, points=points))


@pytest.mark.parametrize("starts", [[0, 106, 110], [0, 0, 106], [0, 106, 3]])
@pytest.mark.parametrize("queries", [106, 110, 113])
def test_queries_that_may_be_the_pixels(starts, queries):
    _, _, _, locations, weights = pyramid(1, queries, 5, points=1)
    levels = torch.tensor([[2, 53], [1, 4], [3, 1]]), torch.tensor(starts)
    value = torch.randn(1, 113, 5, 3).double()
    assert_as_reference("ms_deform_attn", value, *levels, locations, weights)


def test_attention_agrees_with_grid_sample():
    image, grid = torch.randn(2, 5, 6, 9), torch.rand(2, 11, 4, 2) * 1.4 - 0.2
    expected = torch.nn.functional.grid_sample(image, 2 * grid - 1, align_corners=False).sum(3)
    value = image.flatten(2).mT[:, :, None]
    locations = grid[:, :, None, None]
    actual = ops.ms_deform_attn(value, [[6, 9]], [0], locations, torch.ones(2, 11, 1, 1, 4))
    assert_close(actual, expected.mT)


def test_centres_edges_and_wild_locations():
    pixels = [-1.5, -1, -0.5, 0, 1, 3, 3.5, 4, 1e30, -math.inf, math.nan]
    positions = torch.tensor(pixels, dtype=torch.float64)
    locations = ((torch.cartesian_prod(positions, positions) + 0.5) / 4).view(1, -1, 1, 1, 1, 2)
    value, weights = torch.randn(1, 16, 1, 3).double(), torch.randn(locations.shape[:-1]).double()
    levels = torch.tensor([[4, 4]]), torch.tensor([0])
    assert_as_reference("ms_deform_attn", value, *levels, locations, weights)


@pytest.mark.parametrize("channels", [3, 16])
def test_an_infinite_pixel_reaches_only_its_own_samples(channels):
    value = torch.ones(1, 4, 1, channels)
    value[0, 0] = math.inf
    locations = torch.tensor([[0.9, 0.9], [7, 7], [0.5, 0.5]]).view(1, 3, 1, 1, 1, 2)
    weights = torch.tensor([1, math.nan, 1]).view(1, 3, 1, 1, 1)
    out = ops.ms_deform_attn(value, [[2, 2]], [0], locations, weights)
    assert_close(out[0, :, 0], torch.tensor([0.49, 0, math.inf]))


@pytest.mark.parametrize("size", ["images", "queries", "heads", "channels", "points"])
def test_empty_attention(size):
    arguments = pyramid(**{size: 0})
    out, *gradients = with_gradients(ops.ms_deform_attn, *arguments)
    assert out.shape == (
        len(arguments[0]),
        arguments[3].shape[1],
        arguments[0][:, 0].shape[1:].numel(),
    )
    assert not out.any()
    assert_close(gradients, [torch.zeros_like(arguments[i]) for i in (0, 3, 4)])


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize("displaced", [True, False])
def test_dcnv3(geometry, displaced):
    arguments = convolution(*geometry)
    arguments[1] *= displaced  # Fresh layers sample on pixel centres, and at exactly -1.
    assert_as_reference("dcnv3", *arguments)


def test_dcnv3_without_offsets_is_a_depthwise_convolution():
    image, kernel = torch.randn(2, 4, 6, 7), torch.randn(4, 1, 2, 3)
    expected = torch.nn.functional.conv2d(image, kernel, padding=(1, 2), groups=4)
    mask = kernel.mT.flatten().expand(2, 7, 9, 24)
    offset = torch.zeros(2, 7, 9, 48)
    actual = ops.dcnv3(image.movedim(1, 3), offset, mask, (2, 3), padding=(1, 2), groups=4)
    assert_close(actual, expected.movedim(1, 3))


@pytest.mark.parametrize("wanted", range(3))
@pytest.mark.parametrize("count", [1, 4])
def test_one_gradient_alone(wanted, count):
    arguments = pyramid(images=1, heads=1, channels=16)
    with threads(count):
        alone = with_gradients(ops.ms_deform_attn, *arguments, wanted=wanted)[1]
        assert_close(alone, with_gradients(ops.ms_deform_attn, *arguments)[1 + wanted])


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_mixed_dtypes_and_layouts(layout, half):
    value, shapes, starts, locations, weights = pyramid(channels=20, dtype=torch.float32)
    mixed = [layout(x) for x in (value.to(half), shapes.int(), starts, locations, weights.half())]
    actual = with_gradients(ops.ms_deform_attn, *mixed)
    assert [x.dtype for x in actual] == [half, half, torch.float32, torch.float16]
    widened = [x.float() if x.is_floating_point() else x for x in mixed]
    expected = with_gradients(ops.ms_deform_attn, *widened)
    assert_close(actual, [e.to(a.dtype) for a, e in zip(actual, expected, strict=True)])


@pytest.mark.cpu_only
@pytest.mark.parametrize(("images", "heads"), [(1, 1), (1, 3), (2, 4)])
def test_the_same_bits_for_any_threads(images, heads):
    arguments = pyramid(images, 900, heads, 32, dtype=torch.float32)
    assert_same_bits_for_any_threads(lambda: with_gradients(ops.ms_deform_attn, *arguments))
