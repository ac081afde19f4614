"""`dcn_v2`, and the functions that write into the caller's tensors."""

import importlib
import math
import pickle
from functools import partial

import pytest
import torch
from torch.testing import assert_close
from torch.utils import cpp_extension

from tests.deform.reference import Layer, seed_for, with_gradients
from tests.support import refused, transposed

pytestmark = pytest.mark.any_isa
dcn_v2 = importlib.import_module("dcn_v2")
ext = cpp_extension.load("deform_conv", sources=["src/deform_conv_ext.cpp"])
GEOMETRY = {"kernel": (3, 2), "stride": (1, 2), "padding": (2, 1), "dilation": (2, 1)}
WIDTH_FIRST, HEIGHT_FIRST = (2, 3, 2, 1, 1, 2, 1, 2), (3, 2, 1, 2, 2, 1, 2, 1)
SPARE = torch.empty(0)


def expected_of(layer, tensors):
    return with_gradients(partial(layer.reference, rim_inside=False), tensors)


def unwritten(*tensors):
    return [transposed(torch.full_like(tensor, math.nan)) for tensor in tensors]


def test_the_plain_functions_take_width_first():
    layer = Layer(groups=2, offset_groups=2, **GEOMETRY)
    input, offset, weight, _, _ = layer.tensors(torch.float64)
    expected = expected_of(layer, (input, offset, weight))
    output, grad_input, grad_offset = unwritten(*expected[:3])
    grad, grad_weight, ints = seed_for(output), torch.ones_like(weight), (*WIDTH_FIRST, 2, 2)
    ext.deform_conv_forward(input, weight, offset, output, SPARE, SPARE, *ints, 7)
    ext.deform_conv_backward_input(
        input, offset, grad, grad_input, grad_offset, weight, SPARE, *ints, 7
    )
    ext.deform_conv_backward_parameters(input, offset, grad, grad_weight, SPARE, SPARE, *ints, 3, 7)
    assert_close([output, grad_input, grad_offset, (grad_weight - 1) / 3], list(expected))


@pytest.mark.parametrize("with_bias", [False, True])
def test_the_modulated_functions(with_bias):
    layer = Layer(groups=2, offset_groups=2, **GEOMETRY)
    input, offset, weight, bias, mask = layer.tensors(torch.float64)
    expected = list(expected_of(layer, (input, offset, weight, bias * with_bias, mask)))
    if not with_bias:
        bias = expected[4] = torch.full([1], math.nan)
    found = unwritten(*expected)
    first, ints = (input, weight, bias, SPARE, offset, mask), (*HEIGHT_FIRST, 2, 2, with_bias)
    ext.modulated_deform_conv_forward(*first, found[0], SPARE, *ints)
    grads = [found[i] for i in (1, 3, 4, 2, 5)]
    ext.modulated_deform_conv_backward(*first, SPARE, *grads, seed_for(found[0]), *ints)
    assert_close(found, expected, equal_nan=True)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda grad: grad[:1], ["gradOffset", "offset", "shape"]),
        (lambda grad: grad.long(), ["gradOffset", "torch.int64"]),
        (lambda grad: grad[:1].expand_as(grad), ["gradOffset", "broadcast"]),
        (lambda grad: None, ["gradOffset", "NoneType"]),
    ],
)
def test_a_wrong_out_parameter_changes_nothing(spoil, words):
    layer = Layer(**GEOMETRY)
    input, offset, weight, _, _ = layer.tensors()
    grad, grad_input = seed_for(layer.reference(input, offset, weight)).float(), input * 0
    tensors = input, offset, grad, grad_input, spoil(offset * 0), weight, SPARE
    with refused(*words):
        ext.deform_conv_backward_input(*tensors, *WIDTH_FIRST, 1, 1, 1)
    with refused("padW", -1):
        ext.deform_conv_backward_input(*tensors, 2, 3, 2, 1, -1, 2, 1, 2, 1, 1, 1)
    assert not grad_input.any()


@pytest.mark.parametrize("offset_scale", [0, 1])
def test_dcn_v2_conv(offset_scale):
    layer = Layer(offset_groups=2, **GEOMETRY)
    input, offset, *others = layer.tensors(torch.float64)

    def convolve(input, offset, weight, bias, mask):
        return dcn_v2.dcn_v2_conv(input, offset, mask, weight, bias, (1, 2), [2, 1], (2, 1), 2)

    tensors = input, offset * offset_scale, *others
    assert_close(with_gradients(convolve, tensors), expected_of(layer, tensors))


def test_a_new_dcn_is_half_a_convolution_and_draws_as_upstream():
    torch.manual_seed(0)
    layer = dcn_v2.DCN(4, 5, 3, 2, 2, dilation=2, deformable_groups=2)
    following = torch.rand(1)
    torch.manual_seed(0)
    assert torch.equal(layer.weight, torch.empty(5, 4, 3, 3).uniform_(-1 / 6, 1 / 6))
    torch.nn.Conv2d(4, 54, 3)
    assert torch.rand(1) == following
    input = torch.randn(2, 4, 7, 8)
    expected = torch.nn.functional.conv2d(input, layer.weight, None, 2, 2, 2) / 2
    assert_close(pickle.loads(pickle.dumps(layer))(input), expected)
    names = ["weight", "bias", "conv_offset_mask.weight", "conv_offset_mask.bias"]
    assert list(layer.state_dict()) == names


@pytest.mark.parametrize("name", ["dcn_v2_pooling", "DCNv2Pooling", "DCNPooling"])
def test_pooling_is_not_provided(name):
    with pytest.raises(NotImplementedError, match=name):
        getattr(dcn_v2, name)(1.0, 7)
