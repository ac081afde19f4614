import pytest
import torch

import sureops.torch as ops
from tests.deform.reference import Layer, with_gradients
from tests.support import refused

pytestmark = pytest.mark.any_isa
LAYERS = [Layer(), Layer((3, 4, 5), groups=2, offset_groups=4)]


def test_module_is_initialised_like_a_convolution():
    ours = ops.DeformConv3d(4, 6, (1, 2, 3), stride=2, padding=[0, 1, 1], groups=2)
    torch.manual_seed(0)
    plain = torch.nn.Conv3d(4, 6, (1, 2, 3), stride=2, padding=(0, 1, 1), groups=2)
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())
    for name in ("in_channels", "out_channels", "kernel_size", "stride", "padding", "dilation"):
        assert getattr(ours, name) == getattr(plain, name)
    assert "kernel_size=(1, 2, 3)" in repr(ours)


@pytest.mark.parametrize("bias", [True, False])
def test_module_loads_a_weight_and_bias(bias):
    input, offset, weight, bias_values, mask = Layer().tensors()
    state = {"weight": weight, "bias": bias_values} if bias else {"weight": weight}
    module = ops.DeformConv2d(4, 6, 3, padding=1, bias=bias)
    module.load_state_dict(state)
    expected = Layer().reference(input, offset, weight, state.get("bias"), mask)
    torch.testing.assert_close(module(input, offset, mask), expected)


def test_module_replaces_torchvision():
    theirs = pytest.importorskip("torchvision.ops").DeformConv2d(4, 6, 3, padding=1, groups=2)
    ours = ops.DeformConv2d(4, 6, 3, padding=1, groups=2)
    ours.load_state_dict(theirs.state_dict())
    input, offset, _, _, mask = Layer().tensors()
    torch.testing.assert_close(ours(input, offset, mask), theirs(input, offset, mask))


def test_compile_a_module_for_any_size():
    module = ops.DeformConv2d(4, 6, 3, padding=1)
    compiled = torch.compile(module, backend="aot_eager", fullgraph=True, dynamic=True)
    for size in ((5, 6), (7, 9)):
        tensors = Layer(size).tensors()[:2]
        torch.testing.assert_close(compiled(*tensors), module(*tensors))


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("bias", [True, False])
def test_script_a_module(layer, bias):
    kind = ops.DeformConv2d if len(layer.size) == 2 else ops.DeformConv3d
    module = kind(4, 6, 3, padding=1, groups=layer.groups, bias=bias)
    tensors = layer.tensors()[:2]
    scripted = torch.jit.script(module)
    torch.testing.assert_close(with_gradients(scripted, tensors), with_gradients(module, tensors))


def test_script_a_function():
    def padded(input, offset, weight):
        return ops.deform_conv2d(input, offset, weight, padding=1)

    tensors = Layer().tensors()[:3]
    torch.testing.assert_close(torch.jit.script(padded)(*tensors), padded(*tensors))


def test_autocast():
    predict, deform = torch.nn.Conv2d(4, 22, 1), ops.DeformConv2d(4, 6, 3, padding=1)
    with torch.autocast("cpu"):
        result = deform(*predict(torch.randn(2, 4, 5, 6)).split([4, 18], 1))
    result.sum().backward()
    assert result.dtype == torch.bfloat16
    assert deform.weight.grad.dtype == torch.float32
    assert predict.weight.grad[4:].any()


def test_meta_tensors():
    tensors = [tensor.to("meta") for tensor in Layer().tensors()]
    assert Layer().ours(*tensors).shape == (2, 6, 5, 6)
    with refused("deform_conv3d", "input", "3 spatial axes"):
        ops.deform_conv3d(*tensors[:3])


def test_no_second_derivative():
    input, *rest = Layer().tensors()
    result = Layer().ours(input.requires_grad_(), *rest)
    (grad,) = torch.autograd.grad(result.square().sum(), input, create_graph=True)
    with pytest.raises(RuntimeError, match="deform_conv2d has no second derivative"):
        grad.sum().backward()
