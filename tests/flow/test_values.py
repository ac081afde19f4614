import math

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import sureops.torch as ops
from tests.flow import reference
from tests.support import (
    FLOATS,
    LAYOUTS,
    assert_same_bits_for_any_threads,
    refused,
    result_and_gradients,
)


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


def assert_matches(name, tensors, layout=torch.clone, **options):
    """The reference runs in float64. Errors count against the largest value."""
    found = result_and_gradients(getattr(ops, name), *map(layout, tensors), **options)
    wide = [tensor.double() for tensor in tensors]
    expected = result_and_gradients(getattr(reference, name), *wide, **options)
    eps = max(torch.finfo(tensor.dtype).eps for tensor in tensors)
    for ours, theirs, like in zip(found, expected, [tensors[0], *tensors], strict=True):
        assert ours.dtype == like.dtype
        largest = max(theirs.abs().flatten().tolist(), default=0)
        assert_close(ours.double(), theirs, rtol=0, atol=max(eps, 1e-5) * (largest + 1e-3))


@settings(max_examples=60)
@given(
    shape=st.tuples(st.integers(1, 2), st.integers(1, 7), st.integers(1, 20), st.integers(1, 36)),
    options=st.fixed_dictionaries(
        {"patch_size": pairs(1, 5), "dilation_patch": pairs(1, 7)},
        optional={
            "kernel_size": pairs(1, 3),
            "stride": pairs(1, 3),
            "padding": pairs(0, 3),
            "dilation": pairs(1, 2),
        },
    ),
)
def test_correlation(shape, options):
    kernel, dilation = options.get("kernel_size", (1, 1)), options.get("dilation", (1, 1))
    padding = options.get("padding", (0, 0))
    assume(all(shape[2 + a] + 2 * padding[a] > dilation[a] * (kernel[a] - 1) for a in range(2)))
    assert_matches("correlation", torch.randn(2, *shape, dtype=torch.float64), **options)


@pytest.mark.parametrize(
    ("shape", "patch", "step"),
    [
        ((1, 3, 17, 19), (15, 9), (1, 2)),  # Tiles of every height.
        ((2, 100, 3, 17), (3, 4), (1, 1)),  # Blocks of channels.
        ((1, 2, 3, 4), (9, 11), (2, 1)),  # A patch far larger than the image.
        ((1, 2, 40, 2), (5, 2), (3, 1)),  # Transposed.
        ((3, 1500, 30, 1), (2, 1), (1, 1)),
        ((5, 700, 12, 17), (1, 2), (1, 1)),  # Groups of images.
        ((0, 2, 3, 4), (3, 3), (1, 1)),
        ((2, 0, 3, 4), (3, 3), (1, 1)),
    ],
)
def test_each_path_of_correlation(shape, patch, step):
    assert_matches("correlation", torch.randn(2, *shape), patch_size=patch, dilation_patch=step)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtypes", [(d, d) for d in FLOATS] + [(torch.float16, torch.float32)])
def test_dtypes_and_layouts(dtypes, layout):
    first, second = (torch.randn(2, 2, 6, 19).to(dtype) for dtype in dtypes)
    assert_matches("correlation", [first, second], layout, kernel_size=(3, 1), patch_size=(3, 3))
    assert_matches("warp", [first, (second * 64).round() / 32], layout)


def test_a_nan_reaches_only_its_own_products():
    input1, input2 = torch.randn(2, 1, 3, 12, 20)
    input2[0, 1, 6, 9] = math.nan
    out, grad1, grad2 = result_and_gradients(ops.correlation, input1, input2, patch_size=3)
    assert [int(tensor.isnan().sum()) for tensor in (out, grad1, grad2)] == [9, 9, 0]


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("shape", [(2, 6, 5, 7), (1, 2, 3, 150), (3, 1, 9, 1), (2, 0, 2, 2)])
@pytest.mark.parametrize("grid", [1, 2, 64])  # Whole and half coordinates lie on the kinks.
def test_warp(shape, mode, grid):
    flow = (3 * grid * torch.randn(shape[0], 2, *shape[2:])).round() / grid
    assert_matches("warp", [torch.randn(shape), flow], mode=mode)


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
def test_wild_flows(mode):
    input, flow = torch.arange(1.0, 6).view(1, 1, 1, 5), torch.zeros(1, 2, 1, 5)
    flow[0, 0, 0, :4] = torch.tensor([math.inf, -math.inf, 3e38, math.nan])
    flow[0, 1, 0, 4] = math.nan
    out, _, grad_flow = result_and_gradients(ops.warp, input, flow, mode=mode)
    assert_close(out.flatten(), torch.tensor([5, 1, 5, math.nan, math.nan]), equal_nan=True)
    assert not grad_flow[..., :3].any()


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("shape", [(2, 3, 23, 29), (1, 5, 600, 1), (2, 1, 2, 3), (2, 0, 2, 3)])
def test_channel_norm(shape, layout):
    input = torch.randn(shape) + 5
    input[..., 0, 0] = 0
    expected = result_and_gradients(torch.linalg.vector_norm, input, dim=1, keepdim=True)
    assert_close(result_and_gradients(ops.channel_norm, layout(input)), expected)


def test_threads_change_no_bit():
    input1, input2 = torch.randn(2, 1, 200, 24, 32)
    flow = 9 * torch.randn(1, 2, 24, 32)
    assert_same_bits_for_any_threads(
        lambda: (
            result_and_gradients(ops.correlation, input1, input2, patch_size=5),
            result_and_gradients(ops.warp, input1, flow),
        )
    )


X = torch.zeros(1, 3, 6, 8)


@pytest.mark.any_isa
@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ops.correlation(X, X[..., 1:]), ["input1", "(1, 3, 6, 8)", "(1, 3, 6, 7)"]),
        (lambda: ops.correlation(X[0], X[0]), ["input1", "(3, 6, 8)"]),
        (lambda: ops.correlation(X, X.double()), ["input2", "float64", "float32"]),
        (lambda: ops.correlation(X.int(), X), ["input1", "int32"]),
        (lambda: ops.correlation(X, X, stride=(1, 0)), ["stride[1]", 0]),
        (lambda: ops.correlation(X, X, padding=-1), ["padding[0]", -1]),
        (lambda: ops.correlation(X, X, patch_size=(3, 3, 3)), ["patch_size", 3]),
        (lambda: ops.correlation(X, X, 4, dilation=2), ["(1, 3, 6, 8)", "(4, 4)", "(2, 2)"]),
        (lambda: ops.warp(X, X), ["flow", "input", "(1, 3, 6, 8)", "(1, 2, 6, 8)"]),
        (lambda: ops.warp(X, X[:, :2], "cubic"), ["mode", "'cubic'"]),
        (lambda: ops.channel_norm(X[0]), ["input", "(3, 6, 8)"]),
    ],
)
def test_bad_input(call, words):
    with refused(*words):
        call()
