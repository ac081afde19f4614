import importlib
import sys
from functools import partial
from importlib.machinery import EXTENSION_SUFFIXES

import pytest
import torch

from sureops.compat._finder import FINDER
from tests.deform.reference import Layer, seed_for, with_gradients
from tests.support import refused

pytestmark = pytest.mark.any_isa
D3D, DCN, _ext = map(importlib.import_module, ("D3D", "DCN", "_ext"))
D3D_INTS = {
    f"{setting}_{axis}": value
    for setting, value in {"kernel": 3, "stride": 1, "pad": 1, "dilation": 1}.items()
    for axis in "dhw"
} | {"group": 1, "deformable_group": 1, "im2col_step": 64}


def expected_of(layer, tensors):
    return with_gradients(partial(layer.reference, rim_inside=False), tensors)


@pytest.mark.parametrize("module", [D3D, DCN])
@pytest.mark.parametrize("offset_scale", [0, 1])
def test_d3d_with_a_channel_split_and_an_odd_batch(module, offset_scale):
    layer = Layer((4, 5, 6), 32, 6, 2, 4, 3, (3, 2, 1), (1, 2, 3), (1, 0, 2), (1, 2, 1))
    input, offset, weight, bias, _ = layer.tensors()
    input, offset = torch.cat([input, -input], 1)[:, :32], offset * offset_scale
    tensors = (input, weight.requires_grad_(), bias, offset)
    ints = (*layer.kernel, *layer.stride, *layer.padding, *layer.dilation, 2, 4, 2)
    result = module.deform_conv_forward(*tensors, *ints)
    grads = module.deform_conv_backward(*tensors, seed_for(result), *ints)
    assert not any(tensor.requires_grad for tensor in (result, *grads))
    expected = expected_of(layer, (input, offset, weight, bias))
    torch.testing.assert_close([result, *grads], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("is_modulated", [False, True])
def test_dcn_in_2d(is_modulated):
    layer = Layer(offset_groups=2, kernel=(3, 2), stride=(1, 2), padding=(2, 1), dilation=(2, 1))
    input, offset, weight, bias, mask = layer.tensors(torch.float64)
    masks, prefix = ([mask], "modulated_") if is_modulated else ([], "")
    tensors, ints = (input, weight, bias, offset, *masks), (3, 2, 1, 2, 2, 1, 2, 1, 1, 2, 64)
    result = getattr(DCN, f"{prefix}deform_conv_forward")(*tensors, *ints)
    grads = getattr(DCN, f"{prefix}deform_conv_backward")(*tensors, seed_for(result), *ints)
    expected = expected_of(layer, (input, offset, weight, bias, *masks))
    order = (0, 1, 2, 5, 3, 4) if is_modulated else range(5)
    torch.testing.assert_close([result, *grads], [expected[i] for i in order])
    with refused("10 integers", "expected 11"):
        getattr(DCN, f"{prefix}deform_conv_forward")(*tensors, *ints[1:])


def test_dcn_v2():
    layer = Layer(offset_groups=2, kernel=(3, 2), stride=(1, 2), padding=(2, 1), dilation=(2, 1))
    input, offset, weight, bias, mask = layer.tensors(torch.float64)
    tensors, ints = (input, weight, bias, offset, mask), (3, 2, 1, 2, 2, 1, 2, 1, 2)
    result = _ext.dcn_v2_forward(*tensors, *ints)
    grads = _ext.dcn_v2_backward(*tensors, seed_for(result), *ints)
    expected = expected_of(layer, (input, offset, weight, bias, mask))
    torch.testing.assert_close([result, *grads], [expected[i] for i in (0, 1, 2, 5, 3, 4)])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"pad_h": -2}, ["pad_h", -2]),
        ({"stride_w": "1"}, ["stride_w", "integer"]),
        ({"kernel_d": 5}, ["kernel_d", 5, "(6, 4, 3, 3, 3)"]),
        ({"group": 0}, ["group", 0]),
        ({"group": 2}, ["input", "weight", "group", 8]),
        ({"deformable_group": 3}, ["deformable_group", 3, 4]),
        ({"deformable_group": 2}, ["offset", "(2, 162, 3, 4, 5)"]),
        ({"grad_output": torch.zeros(2, 7, 3, 4, 5)}, ["grad_output", "(2, 7, 3, 4, 5)"]),
    ],
)
def test_refusals_use_the_old_names(changes, words):
    input, offset, weight, bias, _ = Layer((3, 4, 5)).tensors()
    arguments = {"grad_output": torch.zeros(2, 6, 3, 4, 5)} | D3D_INTS | changes
    with refused("deform_conv_backward", *words):
        D3D.deform_conv_backward(input, weight, bias, offset, **arguments)


SO = EXTENSION_SUFFIXES[0]
MANGLED = "_Z19deform_conv_forwardRKN2at6TensorES2_S2_S2_"
EGG_LOADER = "def __bootstrap__():\n    pass\n"


@pytest.mark.parametrize(
    ("name", "files", "replaced"),
    [
        ("_ext", {}, True),
        ("_ext", {f"_ext{SO}": "\0dcn_v2_forward\0"}, True),
        ("_ext", {f"_ext{SO}": "\0ball_query\0"}, False),
        ("_ext", {f"_ext{SO}": ""}, False),
        ("_ext", {"_ext.py": "def dcn_v2_forward(): ..."}, False),
        ("_ext", {"_ext/__init__.py": ""}, False),
        ("_ext", {"_ext.py": EGG_LOADER, "_ext.cpython-36m.so": "dcn_v2_forward"}, True),
        ("_ext", {"_ext.py": EGG_LOADER, "_ext.cpython-36m.so": "ball_query"}, False),
        ("DCN", {f"DCN{SO}": MANGLED + "i" * 15}, True),
        ("DCN", {f"DCN{SO}": MANGLED + "i" * 11}, True),
        ("DCN", {"DCN/layers/cross.py": ""}, False),
        ("DCN", {"DCN/results.txt": ""}, True),
    ],
)
def test_only_the_old_extension_is_hidden(name, files, replaced, tmp_path, monkeypatch):
    for path, content in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(content)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    assert (FINDER.find_spec(name) is not None) == replaced
