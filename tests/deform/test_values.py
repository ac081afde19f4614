import itertools
import math
import threading

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import sureops
import sureops.torch as ops
from tests.deform.reference import Layer, assert_matches_reference, seed_for, with_gradients
from tests.support import LAYOUTS, assert_same_bits_for_any_threads

LAYERS = {
    "plain": Layer(),
    "3D": Layer((3, 4, 5)),
    "several slices and strips": Layer((6, 7), 83, 70),
    "several tiles": Layer((7, 9, 10), 16, 5, images=1, kernel=(3, 1, 2)),
    "crossed groups": Layer((4, 4), 60, 8, groups=4, offset_groups=3),
    "an offset group per channel": Layer(channels=5, offset_groups=5),
    "depthwise": Layer((9, 8), 77, 77, groups=77),
    "depthwise, narrow": Layer((2, 3, 4), 6, 18, groups=6, offset_groups=3),
    "depthwise, many filters": Layer(channels=3, filters=21, groups=3),
    "large kernel": Layer((4, 5), 18, 18, groups=18, kernel=(7, 5), padding=(3, 2)),
    "strided": Layer((6, 9, 8), stride=(2, 3, 1), padding=(0, 2, 1), dilation=(2, 1, 3)),
    "one cell": Layer((1, 1, 1), 1, 1),
    # These have too few positions for the CPU to pack them.
    "wide": Layer((2, 3), 128, 130, images=3),
    "wide, crossed groups": Layer((2, 1, 2), 150, 198, groups=2, offset_groups=3),
    "wide, one cell": Layer((1, 1), 150, 198, groups=2, images=2),
    "small images": Layer((1, 2), 3, 5, images=111),
    "long strides": Layer((180, 190), 6, 4, groups=2, images=5, stride=(16, 17)),
}


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", LAYERS)
def test_matches_the_definition(name, dtype):
    assert_matches_reference(LAYERS[name], LAYERS[name].tensors(dtype))


@st.composite
def layers(draw):
    axes = draw(st.integers(2, 3))

    def per_axis(least, most):
        return draw(st.tuples(*[st.integers(least, most)] * axes))

    kernel, stride, padding, dilation = (per_axis(*r) for r in ((1, 3), (1, 3), (0, 2), (1, 2)))
    size = tuple(
        max(1, d * (k - 1) + 1 - 2 * p) + extra
        for k, p, d, extra in zip(kernel, padding, dilation, per_axis(0, 12 // axes), strict=True)
    )
    groups, offset_groups = draw(st.integers(1, 4)), draw(st.integers(1, 3))
    channels = math.lcm(groups, offset_groups) * draw(st.sampled_from([1, 1, 2, 3, 5, 7, 13, 20]))
    filters, images = groups * draw(st.integers(1, 19)), draw(st.integers(1, 3))
    return Layer(
        size, channels, filters, groups, offset_groups, images, kernel, stride, padding, dilation
    )


@given(layers(), st.integers(3, 5), st.sampled_from(list(LAYOUTS.values())))
def test_random_layers(layer, count, layout):
    assert_matches_reference(layer, [layout(tensor) for tensor in layer.tensors()[:count]])


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("halved", [(0, 1), (2, 3), (1, 4), range(5)])
@pytest.mark.parametrize("layer", [Layer(channels=20), LAYERS["wide"]], ids=["packed", "planar"])
def test_mixed_precision(layer, half, halved):
    tensors = [t.to(half) if i in halved else t for i, t in enumerate(layer.tensors())]
    assert_matches_reference(layer, tensors)


@pytest.mark.parametrize(
    "name", ["plain", "strided", "crossed groups", "depthwise, narrow", "wide"]
)
def test_gradcheck(name):
    tensors = LAYERS[name].tensors(torch.float64)
    tensors[1] += 1 / 32  # Off the kinks.
    leaves = [tensor.requires_grad_() for tensor in tensors]
    assert torch.autograd.gradcheck(LAYERS[name].ours, leaves, fast_mode=True)


@pytest.mark.parametrize("name", LAYERS)
def test_zero_offsets_give_the_ordinary_convolution(name):
    layer = LAYERS[name]
    input, offset, weight, bias, _ = layer.tensors()
    convolve = torch.conv2d if len(layer.size) == 2 else torch.conv3d
    expected = convolve(input, weight, bias, *layer.settings, layer.groups)
    torch.testing.assert_close(layer.ours(input, offset * 0, weight, bias), expected)


def test_time_left_undisplaced():
    layer = Layer((3, 6, 7), 20)
    tensors = layer.tensors()
    tensors[1][:, ::3] = 0
    assert_matches_reference(layer, tensors)


def test_the_slope_at_a_whole_coordinate_is_to_the_right():
    input = torch.tensor([[[[2.0, 7.0]]]])
    offset = torch.zeros(1, 2, 1, 4, requires_grad=True)
    ops.deform_conv2d(input, offset, torch.ones(1, 1, 1, 1), padding=(0, 1)).sum().backward()
    assert offset.grad[0, 1, 0].tolist() == [2, 5, -7, 0]


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, 3e9, -1e30])
@pytest.mark.parametrize("name", ["plain", "3D", "small images"])
def test_wild_offsets_are_outside(name, value):
    tensors = LAYERS[name].tensors()
    tensors[1][torch.rand_like(tensors[1]) < 0.1] = value
    assert_matches_reference(LAYERS[name], tensors)


def test_an_outside_sample_ignores_its_mask():
    layer = Layer()
    input, offset, weight, bias, mask = layer.tensors()
    tensors = [input, offset + 100, weight, bias * 0, mask * math.nan]
    result, *grads = with_gradients(layer.ours, tensors)
    assert not any(tensor.any() for tensor in (result, *grads[:3], grads[4]))


@pytest.mark.parametrize("per_group", [1, 3])
@pytest.mark.parametrize(("size", "images"), [((5, 6), 2), ((1, 1), 50)])
def test_a_nan_stays_in_its_group(size, images, per_group):
    layer = Layer(size, 4 * per_group, filters=4, groups=4, images=images)
    tensors = layer.tensors()
    tensors[0][:, per_group] = math.nan
    result, _, _, grad_weight, _, _ = with_gradients(layer.ours, tensors)
    assert result.isnan().sum((0, 2, 3)).nonzero().tolist() == [[1]]
    assert grad_weight.isnan().sum((1, 2, 3)).nonzero().tolist() == [[1]]


ODD_LAYOUTS = {
    **LAYOUTS,
    "channel split": lambda t: torch.cat([t, t + 1], 1)[:, : t.shape[1]] if t.dim() > 1 else t,
    "channels last": lambda t: t.movedim(1, -1).contiguous().movedim(-1, 1) if t.dim() > 1 else t,
    "time first": lambda t: t.transpose(1, 2).contiguous().transpose(1, 2) if t.dim() > 1 else t,
}


@pytest.mark.cpu_only  # A GPU adds atomically.
@pytest.mark.parametrize("layout", ODD_LAYOUTS)
@pytest.mark.parametrize(
    "name", ["several tiles", "several slices and strips", "depthwise", "wide", "long strides"]
)
def test_layout_changes_no_bit(name, layout):
    layer, arrange = LAYERS[name], ODD_LAYOUTS[layout]
    tensors = layer.tensors()
    actual = with_gradients(layer.ours, map(arrange, tensors), arrange)
    assert_same(actual, with_gradients(layer.ours, tensors))


def test_broadcast_tensors():
    layer = Layer((3, 4, 5))
    assert_matches_reference(layer, [t[..., :1].expand_as(t) for t in layer.tensors()])


@pytest.mark.cpu_only  # A GPU adds atomically.
@pytest.mark.parametrize("name", ["crossed groups", "depthwise", "wide"])
def test_any_subset_of_gradients(name):
    layer = LAYERS[name]
    tensors = layer.tensors()
    _, *expected = with_gradients(layer.ours, tensors)
    for wanted in [*itertools.combinations(range(5), 1), *itertools.combinations(range(5), 2)]:
        leaves = [t.detach().requires_grad_(i in wanted) for i, t in enumerate(tensors)]
        result = layer.ours(*leaves)
        result.backward(seed_for(result))
        assert_same([leaves[i].grad for i in wanted], [expected[i] for i in wanted])


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "layer",
    [
        Layer((20, 21), 70, 9, images=1),
        Layer((4, 9, 9), 40, 80, groups=40, images=1),
        Layer((12, 12), 24, 8, groups=2, offset_groups=3, images=5),
        Layer((96, 96), 32, 2, images=7, kernel=(1, 1), stride=(2, 2)),
        Layer((5, 12, 13), 16, 3, images=2),
        Layer((90, 90), 32, 2, images=19, kernel=(1, 1), stride=(5, 5)),
        Layer((2, 2), 256, 200, images=5),
        Layer((1, 2), 3, 5, images=3000),
    ],
    ids=[
        "one image",
        "depthwise",
        "groups",
        "several chunks",
        "split runs",
        "shared splits",
        "wide",
        "small images",
    ],
)
def test_threads_change_no_bit(layer):
    tensors = layer.tensors()
    assert_matches_reference(layer, tensors)
    assert_same_bits_for_any_threads(lambda: with_gradients(layer.ours, tensors))


@pytest.mark.cpu_only
@pytest.mark.parametrize("name", ["several tiles", "depthwise", "small images", "long strides"])
def test_offsets_may_be_refilled_during_a_call(name):
    layer = LAYERS[name]
    tensors = layer.tensors()
    expected = with_gradients(layer.ours, tensors)
    offset = tensors[1].numpy()  # Autograd does not see writes through this.
    fills = [math.nan, 3e9, -math.inf, -2.5, 1e30, offset.copy()]
    done = threading.Event()

    def refill():
        while not done.wait(1e-5):
            for fill in fills:
                np.copyto(offset, fill)

    thread = threading.Thread(target=refill)
    thread.start()
    try:
        for _ in range(30):
            assert all(part.isfinite().all() for part in with_gradients(layer.ours, tensors))
    finally:
        done.set()
        thread.join()
    assert_same(with_gradients(layer.ours, tensors), expected)


@pytest.mark.parametrize("shape", [(1, 6, 1, 1), (6, 1, 1), (1, 6)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_bias_may_have_further_axes_of_size_one(shape, layout):
    tensors = Layer().tensors()[:4]
    result, *_, grad_bias = with_gradients(Layer().ours, tensors)
    tensors[3] = LAYOUTS[layout](tensors[3].view(shape))
    actual = with_gradients(Layer().ours, tensors)
    assert_same((actual[0], actual[-1]), (result, grad_bias.view(shape)))


@pytest.mark.parametrize("dtype", [torch.int64, torch.uint8, torch.float16, torch.float32])
def test_a_bias_may_have_a_narrower_dtype(dtype):
    tensors, bias = Layer().tensors(torch.float64)[:3], torch.arange(6)
    assert_same(Layer().ours(*tensors, bias.to(dtype)), Layer().ours(*tensors, bias.double()))


@pytest.mark.parametrize(
    "make", [lambda: range(1, 3), lambda: iter([1, 2]), lambda: map(int, "12")]
)
def test_settings_may_be_any_iterable(make):
    input, offset, weight = torch.rand(1, 2, 4, 5), torch.rand(1, 2, 6, 5), torch.rand(3, 2, 1, 1)
    settings = input, offset, weight, None
    expected = ops.deform_conv2d(*settings, (1, 2), (1, 2), (1, 2))
    assert_same(ops.deform_conv2d(*settings, make(), make(), make()), expected)
    arrays = input.numpy(), offset.numpy(), weight.numpy(), None
    np.testing.assert_array_equal(sureops.deform_conv2d(*arrays, make(), make()), expected)
    layer = ops.DeformConv2d(2, 3, make(), stride=make())
    assert (layer.kernel_size, layer.stride) == ((1, 2), (1, 2))


def test_empty_batch():
    layer = Layer(images=0)
    result, _, _, grad_weight, grad_bias, _ = with_gradients(layer.ours, layer.tensors())
    assert result.shape == (0, 6, 5, 6)
    assert_same((grad_weight, grad_bias), (torch.zeros(6, 4, 3, 3), torch.zeros(6)))


def test_a_stride_or_dilation_that_is_never_used_may_be_huge():
    input, offset = torch.randn(1, 2, 3, 3), torch.zeros(1, 2, 1, 1)
    result = ops.deform_conv2d(input, offset, torch.ones(1, 2, 1, 1), None, 2**62, 0, 2**62)
    torch.testing.assert_close(result.flatten(), input[:, :, 0, 0].sum(1))


@pytest.mark.parametrize("name", ["plain", "strided"])
def test_numpy(name):
    layer = LAYERS[name]
    tensors = layer.tensors()
    input, offset, weight, bias, mask = (np.flip(np.flip(t.numpy()).copy()) for t in tensors)
    function = getattr(sureops, f"deform_conv{len(layer.size)}d")
    result = function(input, offset, weight, bias, *layer.settings, mask)
    np.testing.assert_array_equal(result, layer.ours(*tensors).numpy())
