import math
from functools import partial

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import sureops.torch as ops
from tests.filters import reference
from tests.support import (
    FLOATS,
    LAYOUTS,
    assert_same_bits_for_any_threads,
    refused,
    result_and_gradients,
)


def integers(count, least, most):
    return st.tuples(*[st.integers(least, most)] * count)


def kernel_of(height, width, is_separable):
    return (
        torch.randn(height, 1) * torch.randn(width) if is_separable else torch.randn(height, width)
    )


def assert_filters(input, kernel, **options):
    found = result_and_gradients(ops.upfirdn2d, input, kernel=kernel, **options)
    expected = result_and_gradients(reference.upfirdn2d, input.double(), kernel=kernel, **options)
    tolerance = 2 * max(torch.finfo(input.dtype).eps, 1e-6) * float(kernel.abs().sum())
    assert found[0].dtype == input.dtype
    assert_close(found, expected, rtol=tolerance, atol=tolerance, check_dtype=False)


@settings(max_examples=200)
@given(
    size=st.tuples(st.integers(1, 9), st.integers(1, 80)),
    taps=integers(2, 1, 6),
    up=integers(2, 1, 4),
    down=integers(2, 1, 4),
    pad=integers(4, -5, 7),
    is_separable=st.booleans(),
)
def test_upfirdn2d(size, taps, up, down, pad, is_separable):
    assume(size[0] * up[1] + pad[2] + pad[3] >= taps[0])
    assume(size[1] * up[0] + pad[0] + pad[1] >= taps[1])
    assert_filters(
        torch.randn(2, 2, *size), kernel_of(*taps, is_separable), up=up, down=down, pad=pad
    )


@pytest.mark.parametrize("is_separable", [False, True])
@pytest.mark.parametrize("size", [(70, 131), (3, 4500)])  # Several bands; several strips.
@pytest.mark.parametrize(("up", "down"), [(1, 1), (2, 1), (1, 2), (3, 2), (2, 40)])
def test_planes_of_several_tiles(size, up, down, is_separable):
    input, kernel = torch.randn(1, 2, *size), kernel_of(4, 4, is_separable)
    assert_filters(input, kernel, up=(up, up), down=(down, down), pad=(2, 1, 1, 2))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("size", [(1, 2), (4, 4), (23, 3), (9, 9)])
@pytest.mark.parametrize(("up", "down"), [(1, 1), (2, 1), (1, 2), (3, 4)])
def test_many_small_planes(size, up, down, dtype):
    input = torch.randn(7, 5, *size).to(dtype).transpose(0, 1)
    assert_filters(input, kernel_of(3, 4, False), up=(up, up), down=(down, down), pad=(2, 1, 1, 2))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_dtypes_and_layouts(dtype, layout):
    input, kernel = layout(torch.randn(2, 3, 5, 21).to(dtype)), layout(kernel_of(4, 3, False))
    for up, down in [(1, 1), (2, 1), (1, 2), (3, 1)]:
        assert_filters(input, kernel, up=(up, up), down=(down, down), pad=(1, 1, 1, 1))
    bias, tolerance = layout(torch.randn(3).to(dtype)), 4 * torch.finfo(dtype).eps
    found = result_and_gradients(ops.fused_leaky_relu, input, bias)
    expected = result_and_gradients(reference.fused_leaky_relu, input.double(), bias.double())
    assert_close(found, [x.to(dtype) for x in expected], rtol=tolerance, atol=16 * tolerance)


def test_a_kernel_that_is_almost_separable_keeps_its_difference():
    kernel = torch.outer(*torch.tensor([[1.0, 3, 3, 1]] * 2)) / 64
    kernel[0, 3] *= 1 + 1e-5
    assert torch.equal(ops.upfirdn2d(torch.ones(1, 1, 1, 1), kernel, pad=3)[0, 0], kernel)
    assert not ops.upfirdn2d(torch.ones(1, 1, 4, 4), kernel * 0).any()


def test_a_nan_reaches_only_the_outputs_that_read_it():
    input = torch.randn(1, 1, 9, 40)
    input[..., 4, 20] = math.nan
    for is_separable in (False, True):
        assert ops.upfirdn2d(input, kernel_of(3, 3, is_separable), 2).isnan().sum() == 9


@pytest.mark.parametrize(
    "shape", [(70, 530), (3, 5, 63), (2, 3, 64), (2, 2, 90, 99), (9, 1), (0, 3, 2), (2, 3, 0)]
)
def test_fused_leaky_relu(shape):
    input, bias = torch.randn(shape).round().double(), torch.randn(shape[1]).round().double()
    options = {"negative_slope": 0.3, "scale": 1.5}
    expected = result_and_gradients(reference.fused_leaky_relu, input, bias, **options)
    assert_close(result_and_gradients(ops.fused_leaky_relu, input, bias, **options), expected)
    assert_close(ops.fused_leaky_relu(input), reference.fused_leaky_relu(input, 0 * bias))


@pytest.mark.any_isa
def test_derivatives_of_higher_order():
    input, bias = (torch.randn(s).double().requires_grad_() for s in [(1, 2, 3, 4), 2])
    resample = partial(ops.upfirdn2d, kernel=torch.randn(3, 2), up=(2, 3), down=2, pad=(-1, 2))
    for function, inputs in [
        (lambda x, b: resample(ops.fused_leaky_relu(x, b)) ** 2, (input, bias)),
        (lambda b: ops.fused_leaky_relu(input.detach(), b) ** 2, (bias,)),
        (lambda x: ops.fused_leaky_relu(x) ** 2, (input,)),
    ]:
        assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, fast_mode=True)
        assert torch.autograd.gradgradcheck(
            function, inputs, check_fwd_over_rev=True, fast_mode=True
        )


def test_threads_change_no_bit():
    input, bias, kernel = torch.randn(2, 8, 150, 150), torch.randn(8), torch.randn(4, 4)
    assert_same_bits_for_any_threads(
        lambda: (
            result_and_gradients(ops.upfirdn2d, input, kernel=kernel, down=2),
            result_and_gradients(ops.fused_leaky_relu, input, bias),
            result_and_gradients(ops.fused_leaky_relu, input.view(-1, 8), bias),
        )
    )


X, KERNEL = torch.zeros(2, 5, 3, 7), torch.ones(4, 4)


@pytest.mark.any_isa
@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ops.upfirdn2d(X, KERNEL[0]), ["kernel", "(4,)"]),
        (lambda: ops.upfirdn2d(X, KERNEL[:0]), ["kernel", "(0, 4)"]),
        (lambda: ops.upfirdn2d(X, KERNEL), ["(2, 5, 3, 7)", "(4, 4)", "pad[2]"]),
        (lambda: ops.upfirdn2d(X, KERNEL, up=(1, 0)), ["up_y", 0]),
        (lambda: ops.upfirdn2d(X, KERNEL, pad=(1, 2, 3)), ["pad", "(1, 2, 3)"]),
        (lambda: ops.upfirdn2d(X.long(), KERNEL), ["input", "int64"]),
        (lambda: ops.fused_leaky_relu(X, X[0, 0, 0]), ["bias", "(7,)", "input", "(2, 5, 3, 7)"]),
        (lambda: ops.fused_leaky_relu(X[0, 0, 0]), ["input", "(7,)"]),
        (lambda: ops.fused_leaky_relu(X, torch.zeros(5).double()), ["bias", "float64"]),
        (lambda: ops.fused_leaky_relu(X, negative_slope=-1), ["negative_slope", -1]),
        (lambda: ops.fused_leaky_relu(X, scale=0), ["scale", 0]),
        (lambda: ops.fused_leaky_relu(X, scale=math.nan), ["scale", "nan"]),
    ],
)
def test_bad_input(call, words):
    with refused(*words):
        call()
