import importlib

import pytest
import torch
from torch.testing import assert_close

from tests.flow import reference
from tests.support import refused, result_and_gradients, sliced

pytestmark = pytest.mark.any_isa
correlation, resample, norm, sampler = map(
    importlib.import_module,
    ["correlation_cuda", "resample2d_cuda", "channelnorm_cuda", "spatial_correlation_sampler"],
)


def seed_for(result):
    return sliced(result_and_gradients(torch.clone, result)[1])


@pytest.mark.parametrize(
    "ints", [(4, 1, 4, 1, 2), (2, 3, 3, 2, 2), (5, 3, 1, 1, 1), (0, 1, 2, 3, 3), (1, 5, 0, 1, 1)]
)
def test_correlation_resizes_its_results(ints):
    a, b = torch.randn(2, 2, 3, 9, 11, dtype=torch.float64, requires_grad=True)
    expected = result_and_gradients(lambda a, b: reference.flownet_correlation(a, b, *ints), a, b)
    out, grad1, grad2 = a.new(), a.new(), a.new_empty(7).detach()
    assert correlation.forward(a, b, a.new(), a.new(), out, *ints, 1) == 1
    assert correlation.backward(a, b, None, None, seed_for(out), grad1, grad2, *ints, 1) == 1
    assert_close([out, grad1, grad2], expected)
    assert out.is_contiguous()
    assert not out.requires_grad


@pytest.mark.parametrize(("options", "mode"), [((), "bilinear"), ((False,), "nearest")])
def test_resample(options, mode):
    image, flow = torch.randn(2, 2, 2, 5, 6, dtype=torch.float64)
    found = out, *grads = [sliced(torch.zeros_like(image)) for _ in range(3)]
    assert resample.forward(image, flow, out, 1, *options) == 1
    assert resample.backward(image, flow, seed_for(out), *grads, 1, *options) == 1
    assert_close(found, result_and_gradients(reference.warp, image, flow, mode=mode))


def test_channel_norm():
    input, out, grad = torch.randn(2, 3, 4, 5), torch.zeros(2, 1, 4, 5), torch.zeros(2, 3, 4, 5)
    assert norm.forward(input, out, 2) == norm.backward(input, out, seed_for(out), grad, 2) == 1
    assert_close([out, grad], result_and_gradients(torch.norm, input, dim=1, keepdim=True))


def test_the_sampler_can_be_viewed_and_edited():
    layer = sampler.SpatialCorrelationSampler(patch_size=(3, 4), dilation_patch=2, padding=1)
    options = {"patch_size": (3, 4), "dilation_patch": (2, 2), "padding": (1, 1)}
    inputs = torch.randn(2, 2, 3, 5, 6)
    assert_close(
        result_and_gradients(lambda a, b: layer(a, b).view(2, -1).relu_(), *inputs),
        result_and_gradients(
            lambda a, b: reference.correlation(a, b, **options).view(2, -1).relu(), *inputs
        ),
    )
    assert (layer.patch_size, layer.dilation_patch) == ((3, 4), 2)


X, E = torch.zeros(1, 2, 6, 8), torch.empty(0)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: correlation.forward(X, X, E, E, E, 2, 2, 2, 1, 1, 1), ["kernel_size", 2]),
        (lambda: correlation.forward(X, X, E, E, E, -1, 1, 0, 1, 1, 1), ["pad_size", -1]),
        (lambda: correlation.forward(X, X, E, E, E, 2, 1, 2, 1, 0, 1), ["stride2", 0]),
        (lambda: correlation.forward(X, X, E, E, E, 0, 1, 3, 1, 1, 1), ["(1, 2, 6, 8)", 3]),
        (lambda: correlation.forward(X[0], X, E, E, E, 0, 1, 0, 1, 1, 1), ["input1", "(2, 6, 8)"]),
        (
            lambda: correlation.backward(X, X, E, E, X, E, E, 1, 1, 1, 1, 1, 1),
            ["grad_output", "input1", "(1, 9, 6, 8)"],
        ),
        (lambda: resample.forward(X, X, X + 0, 3), ["kernel_size", 3]),
        (lambda: resample.forward(X, X[..., 1:], X + 0, 1), ["input1", "input2", "(1, 2, 6, 7)"]),
        (lambda: resample.forward(X, X, E, 1), ["output", "input1", "(1, 2, 6, 8)"]),
        (lambda: norm.forward(X, X[:, :1], 1), ["norm_deg", 1]),
        (lambda: norm.backward(X, X, X, X + 0, 2), ["output", "input1", "(1, 1, 6, 8)"]),
    ],
)
def test_bad_input(call, words):
    with refused(*words):
        call()
    assert E.numel() == 0
