import math
import sys
import types

import numpy as np
import pytest
import shift_cuda
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import sureops
from sureops.torch import Shift, shift
from tests.support import FLOATS, LAYOUTS, assert_same_bits_for_any_threads, refused

LAYOUTS = LAYOUTS | {
    "channels-last": lambda x: x.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2),
    "half of channels-last": lambda x: LAYOUTS["channels-last"](x.repeat(1, 2, 1, 1))[
        :, x.shape[1] :
    ],
    "half of the channels": lambda x: x.repeat(1, 2, 1, 1)[:, x.shape[1] :],
}


def tent(position, outputs, inputs, stride):
    """[C, outputs, inputs]: the weights of linear interpolation."""
    whole = position.detach().floor()[:, None, None]
    gap = torch.arange(inputs) - stride * torch.arange(outputs)[:, None] - whole
    fraction = position[:, None, None] - whole
    return (gap == 0) * (1 - fraction) + (gap == 1) * fraction


def reference(input, xpos, ypos, stride):
    frames, joints = input.shape[2:]
    down = tent((ypos + 0.5 * (stride > 1)).double(), frames // stride, frames, stride)
    return down @ input.double() @ tent(xpos.double(), joints, joints, 1).mT


def exact(*args):
    return shift(*args, position_grad="exact")


def with_gradients(function, tensors, stride, seed):
    leaves = [tensor.detach().requires_grad_() for tensor in tensors]
    out = function(*leaves, stride)
    return out.detach(), *torch.autograd.grad(out, leaves, seed.to(out.dtype))


def sample(shape, stride=1, dtype=torch.float32):
    """Every other channel has the tiny xpos of a trained model."""
    real = torch.promote_types(dtype, torch.float32)
    xpos, ypos = 2 * torch.randn(2, shape[1], dtype=real)
    xpos[::2] *= 1e-10
    seed = torch.randn(*shape[:2], shape[2] // stride, shape[3]).to(dtype)
    return (torch.randn(shape).to(dtype), xpos, 2 * ypos), seed


def check(shape, stride, dtype, layout):
    tensors, seed = sample(shape, stride, dtype)
    expected = with_gradients(reference, tensors, stride, seed)
    tensors, seed = (layout(tensors[0]), *tensors[1:]), layout(seed)
    tolerance = {torch.float64: 1e-11, torch.float32: 5e-4}.get(dtype, 2e-2)
    found = with_gradients(exact, tensors, stride, seed)
    assert found[0].dtype == dtype
    assert found[0].is_contiguous()
    assert_close(found, expected, check_dtype=False, rtol=tolerance, atol=tolerance)

    stepped = with_gradients(shift, tensors, stride, seed)
    assert_close(stepped[:2], found[:2], rtol=tolerance, atol=tolerance)
    assert not stepped[2].any()
    clear = expected[3].abs() > 1e-2
    assert_close(stepped[3][clear], 0.01 * expected[3][clear].sign())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("stride", [1, 2, 3])
def test_values_and_gradients(stride, dtype, layout):
    check((2, 35, 29, 25), stride, dtype, LAYOUTS[layout])


@pytest.mark.parametrize(
    "shape", [(1, 70, 30, 25), (2, 4, 401, 25), (1, 3, 5, 1030), (1, 5, 700, 1)]
)
@pytest.mark.parametrize("layout", ["contiguous", "channels-last"])
@pytest.mark.cpu_only
def test_sizes_that_are_cut_into_pieces(shape, layout):
    for stride in (1, 2):
        check(shape, stride, torch.float32, LAYOUTS[layout])


@pytest.mark.cpu_only
def test_short_rows_shifted_across_a_long_plane():
    input, frames = torch.randn(1, 1, 30_000, 3), 29_000
    expected = torch.zeros_like(input)
    expected[..., frames:, :2] = input[..., :-frames, 1:]
    assert_close(shift(input, torch.ones(1), torch.full((1,), -float(frames))), expected)


@given(
    st.tuples(st.integers(0, 2), st.integers(0, 20), st.integers(0, 12), st.integers(0, 35)),
    st.integers(1, 5),
    st.sampled_from(FLOATS),
    st.sampled_from(sorted(LAYOUTS)),
)
def test_any_small_shape(shape, stride, dtype, layout):
    torch.manual_seed(0)
    check(shape, stride, dtype, LAYOUTS[layout])


@pytest.mark.parametrize("stride", [1, 2, 3])
def test_gradcheck(stride):
    (input, _, ypos), _ = sample((2, 3, 7, 4), dtype=torch.float64)
    leaves = [t.requires_grad_() for t in (input, torch.tensor([0.3, -1.6, 2.2]).double(), ypos)]
    assert torch.autograd.gradcheck(exact, (*leaves, stride))


@pytest.mark.parametrize("wanted", range(3))
def test_one_gradient_alone(wanted):
    tensors, seed = sample((2, 5, 9, 4))
    tensors = [LAYOUTS["channels-last"](tensors[0]), *tensors[1:]]
    expected = with_gradients(exact, tensors, 1, seed)[1 + wanted]
    leaf = tensors[wanted].requires_grad_()
    assert_close(torch.autograd.grad(exact(*tensors), leaf, seed)[0], expected)


def test_sign_step():
    frames = torch.tensor([[0, 1e-30], [1e30, 0], [0.7, 0.7], [0, math.inf]]).view(1, 4, 2, 1)
    still = torch.zeros(4)
    *_, grad_xpos, grad_ypos = with_gradients(
        shift, (frames, still, still), 2, torch.ones(1, 4, 1, 1)
    )
    assert_close(grad_xpos, torch.tensor([0, 0, 0, math.nan]), equal_nan=True)
    assert_close(grad_ypos, torch.tensor([0.01, -0.01, 0.0001, math.nan]), equal_nan=True)


def test_a_position_just_below_zero_keeps_the_earlier_pair_of_frames():
    input, seed = torch.tensor([[0.0, 5, 1], [0, 1, 0]]).view(2, 1, 1, 3, 1)
    out, *_, slope = with_gradients(exact, (input, torch.zeros(1), torch.tensor([-1e-10])), 1, seed)
    assert torch.equal(out, input)
    assert slope.item() == 5


@pytest.mark.parametrize("axis", [1, 2])
@pytest.mark.parametrize("function", [shift, exact])
@pytest.mark.parametrize("stride", [1, 3])
def test_wild_positions_stay_in_their_channel(axis, function, stride):
    tensors, seed = sample((2, 6, 7, 5), stride)
    before = with_gradients(function, tensors, stride, seed)
    tensors[axis][:5] = torch.tensor([math.nan, math.inf, -math.inf, 3e38, -3e38])
    after = with_gradients(function, tensors, stride, seed)
    for old, new in zip(before, after, strict=True):
        old, new = (t.transpose(0, 1) if t.dim() > 1 else t for t in (old, new))
        assert new[:3].isnan().all()
        assert new[3:5].abs().max() <= (1e-4 if new.dim() == 1 else 0)
        assert torch.equal(new[5], old[5])


@pytest.mark.parametrize("layout", ["contiguous", "channels-last"])
def test_threads(layout):
    (input, xpos, ypos), seed = sample((3, 20, 200, 25))
    tensors = LAYOUTS[layout](input), xpos, ypos
    assert_same_bits_for_any_threads(lambda: with_gradients(exact, tensors, 1, seed))


def test_numpy():
    (input, xpos, ypos), _ = sample((2, 3, 8, 5))
    found = sureops.shift(input.numpy()[:, :, ::-1], xpos.numpy(), ypos.numpy(), 2)
    np.testing.assert_array_equal(found, shift(input.flip(2), xpos, ypos, 2).numpy())


def test_stand_in_adds_no_half_frame_and_records_nothing():
    (input, xpos, ypos), seed = sample((2, 3, 8, 5), 2)
    expected = with_gradients(shift, (input, xpos, ypos), 2, seed)
    ypos = (ypos + 0.5).requires_grad_()
    out = shift_cuda.forward(input, xpos, ypos, 2)
    grads = shift_cuda.backward(seed, input, out * math.nan, xpos, ypos, 2)
    assert isinstance(grads, list)
    assert not any(t.requires_grad for t in (out, *grads))
    assert_close((out, *grads), expected)


def test_each_gradient_has_its_tensors_dtype():
    (input, xpos, ypos), seed = sample((2, 3, 8, 5))
    tensors = input.half(), xpos, ypos.bfloat16()
    grads = shift_cuda.backward(seed, tensors[0], seed, *tensors[1:], 1)
    wide = shift_cuda.backward(seed, tensors[0].float(), seed, xpos, tensors[2].float(), 1)
    assert_close(grads, [grad.to(t.dtype) for grad, t in zip(wide, tensors, strict=True)])


@pytest.mark.any_isa
class TestInterface:
    def test_module(self):
        layer = Shift(64, 2, init_scale=1)
        assert list(layer.state_dict()) == ["xpos", "ypos"]
        assert 0 < layer.xpos.abs().max() <= 1e-8
        assert 0.5 < layer.ypos.abs().max() <= 1
        assert repr(layer) == "Shift(64, stride=2, position_grad='sign')"
        input = torch.randn(1, 64, 6, 3).bfloat16()
        with torch.autocast("cpu"):
            out = layer(input)
        assert_close(out, shift(input, layer.xpos, layer.ypos, 2))
        out.sum().backward()
        assert layer.ypos.grad.abs().max() == 0.01

    def test_second_derivative_is_an_error(self):
        input = torch.randn(1, 2, 4, 3, requires_grad=True)
        (grad,) = torch.autograd.grad(Shift(2)(input).square().sum(), input, create_graph=True)
        with pytest.raises(RuntimeError, match="shift has no second derivative"):
            grad.sum().backward()

    @pytest.mark.parametrize(
        ("change", "words"),
        [
            ({"input": torch.zeros(1, 2, 4, 3).long()}, ["input", "int64"]),
            ({"input": [1.0]}, ["input", "list"]),
            ({"ypos": torch.zeros(2).double()}, ["ypos", "float64"]),
            ({"xpos": torch.zeros(2, device="meta")}, ["xpos", "meta"]),
            ({"input": torch.zeros(1, 2, 4, 3, 2)}, ["input", "(1, 2, 4, 3, 2)", "4-D"]),
            ({"stride": 0}, ["stride", 0]),
            ({"stride": 1.5}, ["stride", 1.5]),
            ({"xpos": torch.zeros(3)}, ["xpos", "(3,)", "(2,)"]),
            ({"ypos": torch.zeros(2, 1)}, ["ypos", "(2, 1)"]),
            ({"position_grad": "true"}, ["position_grad", "'true'", "'sign'", "'exact'"]),
        ],
    )
    def test_bad_input(self, change, words):
        good = {"input": torch.zeros(1, 2, 4, 3), "xpos": torch.zeros(2), "ypos": torch.zeros(2)}
        with refused("shift", *words):
            shift(**good | change)

    def test_bad_backward_input(self):
        input, out, still = torch.zeros(1, 2, 4, 3), torch.zeros(1, 2, 2, 3), torch.zeros(2)
        with refused("shift_cuda.backward", "grad_output", "(1, 2, 4, 3)", "(1, 2, 2, 3)"):
            shift_cuda.backward(input, input, out, still, still, 2)
        with refused("output", "(1, 2, 4, 3)"):
            shift_cuda.backward(out, input, input, still, still, 2)

    @pytest.mark.parametrize(
        "change", [{"channel": -1}, {"stride": 2.0}, {"init_scale": "3"}, {"position_grad": None}]
    )
    def test_bad_module_arguments(self, change):
        with refused("Shift", *change):
            Shift(**{"channel": 4} | change)

    def test_the_models_layer_is_found_behind_another_cuda_package(self, tmp_path, monkeypatch):
        nvidia = types.ModuleType("cuda")
        nvidia.__path__ = []
        monkeypatch.setitem(sys.modules, "cuda", nvidia)
        with pytest.raises(ModuleNotFoundError):
            import cuda.shift  # noqa: F401

        (tmp_path / "cuda").mkdir()
        (tmp_path / "cuda" / "shift.py").write_text("from shift_cuda import forward")
        monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
        from cuda.shift import forward

        del sys.modules["cuda.shift"]
        assert forward is shift_cuda.forward
        assert sys.modules["cuda"] is nvidia
