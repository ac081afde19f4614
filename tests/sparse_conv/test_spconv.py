"""The stand-in for spconv 2.3 and 1.2. tests/peers compares it with the real package."""

import copy
import pickle
from collections import OrderedDict

import numpy as np
import pytest
import spconv as v1
import spconv.pytorch as v2
import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from sureops import _C
from tests.sparse_conv.reference import voxels
from tests.support import refused

pytestmark = pytest.mark.any_isa
SHAPE = [6, 7, 8]


def tensor(channels=3, count=90, seed=0):
    indices = voxels(count, SHAPE, seed=seed)
    return v2.SparseConvTensor(torch.randn(count, channels), indices, np.array(SHAPE), 2)


def at_voxels(dense, x):
    return dense.movedim(1, -1)[x.indices.unbind(1)]


def searches():
    return _C.call_counts()["submanifold_links"]


@pytest.mark.parametrize(("level", "order"), [(v2, (0, 4, 1, 2, 3)), (v1, (4, 3, 0, 1, 2))])
def test_each_version_has_its_weight_layout(level, order):
    x, layer = tensor(), level.SubMConv3d(3, 4, (3, 1, 5), stride=2, padding=7)
    assert list(layer.state_dict()) == ["weight", "bias"]
    assert isinstance(layer, level.conv.SparseConvolution)
    dense = functional.conv3d(x.dense(), layer.weight.permute(order), layer.bias, 1, (1, 0, 2))
    assert_close(layer(x).features, at_voxels(dense, x))


def test_a_pointwise_layer_reinterprets_its_weight():
    x, layer = tensor(), v2.SubMConv3d(3, 4, 1)
    x.indices = x.indices[:5] - 99
    assert_close(layer(x).features, x.features @ layer.weight.reshape(3, 4) + layer.bias)
    assert v2.SparseConv3d(3, 4, 1, stride=2)(tensor()).spatial_shape == [3, 4, 4]
    assert v1.SparseConv3d(3, 4, 1, stride=2)(tensor()).spatial_shape == SHAPE


@pytest.mark.parametrize("level", [v1, v2])
def test_an_inverse_layer_returns_to_the_stored_voxels(level):
    x = tensor()
    down = level.SparseConv3d(3, 4, 3, 2, 1, indice_key="down")
    up = level.SparseInverseConv3d(4, 5, 3, "down")
    weight = up.weight.movedim(-1, 0) if level is v2 else up.weight.permute(3, 4, 0, 1, 2)
    coarse = down(x)
    dense = functional.conv_transpose3d(coarse.dense(), weight, up.bias, 2, 1, (1, 0, 1))
    out = up(coarse)
    assert (out.indices is x.indices, out.spatial_shape) == (True, SHAPE)
    assert_close(out.features, at_voxels(dense, x))
    assert list(x.indice_dict) == (["down"] if level is v1 else [])


def test_version_1_applies_its_first_taps_to_a_stored_kernel():
    x, first = tensor(), v1.SubMConv3d(3, 4, (1, 3, 3), bias=False, indice_key="k")
    second = v1.SubMConv3d(3, 4, 3, bias=False, indice_key="k")
    first.weight.data = second.weight.data[:1]
    expected = first(x).features
    with pytest.warns(UserWarning, match="first 9 taps") as caught:
        outputs = [second(x).features for _ in range(2)]
    outputs[0].sum().backward()
    assert len(caught) == 1
    assert_close(outputs[0], expected)
    assert second.weight.grad.flatten(1).any(1).tolist() == [True, False, False]
    with refused("'k'", "9 taps", "only 3"):
        v1.SubMConv3d(3, 4, (1, 1, 3), indice_key="k")(x)


def test_pools():
    x = tensor()
    assert_close(v2.SparseMaxPool3d(2)(x).dense(), functional.max_pool3d(x.dense().relu(), 2))
    counts = functional.avg_pool3d(x.replace_feature(torch.ones(90, 1)).dense(), 2).clamp(min=1e-9)
    assert_close(v2.SparseAvgPool3d(2)(x).dense(), functional.avg_pool3d(x.dense(), 2) / counts)
    assert v1.SparseMaxPool3d(2).stride == [1, 1, 1]


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_links_are_shared_until_the_indices_change(mode):
    layer = v2.SubMConv3d(3, 3, 3)
    with mode():
        x, before = tensor(), searches()
        layer(layer(x).replace_feature(x.features))
        assert searches() == before + 1
        x.indices[:, 1:] //= 2
        fresh = v2.SparseConvTensor(x.features, x.indices.clone(), SHAPE, 2)
        assert_close(layer(x).features, layer(fresh).features)


def test_links_from_inference_mode_are_not_saved_for_backward():
    x, layer = tensor(), v2.SubMConv3d(3, 3, 3)
    with torch.inference_mode():
        layer(x)
    layer(x).features.sum().backward()
    assert layer.weight.grad.any()


def test_indices_can_be_edited_before_backward():
    x, layer = tensor(), v2.SparseConv3d(3, 4, 3, 2)
    out = layer(x)
    loss, cells = out.dense().sum(), out.indices.clone()
    out.indices -= 50
    assert_close(layer(x).indices, cells)
    x.indices -= 50
    loss.backward()
    assert layer.bias.grad.tolist() == [len(cells)] * 4


def test_autocast():
    x = tensor()
    for layer in (v2.SubMConv3d(3, 4, 3), v2.SubMConv3d(3, 4, 1), v1.SparseConv3d(3, 4, 2)):
        with torch.autocast("cpu", torch.bfloat16):
            out = layer(x).features
        out.sum().backward()
        assert (out.dtype, layer.weight.grad.dtype) == (torch.bfloat16, torch.float32)
        assert_close(out.float(), layer(x).features, rtol=0.03, atol=0.03)


@pytest.mark.parametrize("level", [v1, v2])
def test_containers(level):
    x = tensor()
    original = x.features
    model = level.SparseSequential(OrderedDict(act=nn.ReLU()), same=level.Identity())
    model.add(level.ToDense())
    model.add(nn.Flatten(), "flat")
    assert [name for name, _ in model.named_children()] == ["act", "same", "2", "flat"]
    assert (len(model), type(model[-1])) == (4, nn.Flatten)
    assert_close(model(x), x.dense().relu().flatten(1))
    assert (x.features is original) == (level is v2)
    assert len(level.SparseSequential(nn.Linear(9, 9))(tensor(count=0)).features) == 0


def test_layers_and_tensors_can_be_copied():
    x, model = tensor(), v2.SparseSequential(v1.SubMConv3d(3, 4, 3), v2.SparseMaxPool3d(2))
    expected = model(x).features
    assert_close(pickle.loads(pickle.dumps(model))(copy.deepcopy(x)).features, expected)


def test_sums_and_dense_grids():
    a, b = tensor(), tensor(count=50, seed=1)
    total = v2.functional.sparse_add(a, b)
    assert_close(total.dense(), a.dense() + b.dense())
    again = v2.SparseConvTensor.from_dense(total.dense(channels_first=False))
    assert_close((again.indices, again.features), (total.indices, total.features))
    total.indice_dict = {"kept": None}
    assert list(v2.functional.sparse_add(a, total).indice_dict) == ["kept"]
    assert_close((a + a + a.features).features, 3 * a.features)
    with refused("channels 5", 3):
        v2.functional.sparse_add(a, tensor(5))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: v2.SubMConv3d(3, 3, 2), ["kernel_size is 2", "odd"]),
        (lambda: v2.SparseConv3d(4, 4, 3, groups=2), ["groups is 2"]),
        (lambda: v2.SparseConv3d(3, 3, 3, padding=-1), ["padding is -1"]),
        (lambda: v2.SparseConv4d(3, 3, 3), ["4 axes"]),
        (lambda: v2.SubMConv3d(5, 3, 3), ["(90, 3)", "in_channels is 5"]),
        (lambda: v2.SubMConv3d(3, 3, 3).double(), ["torch.float32", "torch.float64"]),
        (lambda: v2.SparseConv3d(3, 3, 7), ["spatial_shape", "kernel_size"]),
        (lambda: v2.SubMConv3d(3, 3, 5, indice_key="k"), ["'k'", "[3, 3, 3]", "[5, 5, 5]"]),
        (lambda: v2.SubMConv3d(3, 3, 3, dilation=2, indice_key="k"), ["[1, 1, 1]", "[2, 2, 2]"]),
        (lambda: v2.SparseConv3d(3, 3, 3, indice_key="k"), ["'k'", "key of its own"]),
        (lambda: v2.SparseInverseConv3d(3, 3, 3, "k"), ["'k'", "submanifold"]),
        (lambda: v2.SparseInverseConv3d(3, 3, 3, "other"), ["'other'", "['k']"]),
    ],
)
def test_a_bad_layer(make, words):
    first = v2.SubMConv3d(3, 3, 3, indice_key="k")
    x = first(tensor())
    with refused(*words):
        make()(x)
    assert first(x).features.shape == (90, 3)


def test_a_bad_tensor():
    layer = v2.SubMConv3d(3, 3, 3, indice_key="k")
    with refused("SubMConv3d", "'k'", "90 rows", "spatial_shape"):
        layer(v2.SparseConv3d(3, 3, 2, 2)(layer(tensor())))
    with refused("SubMConv3d", "features has 7 rows", "indices has 90"):
        layer(tensor().replace_feature(torch.ones(7, 3)))
    with refused("SubMConv3d", "indices[0, 3]", "spatial_shape"):
        layer(v2.SparseConvTensor(torch.ones(1, 3), torch.tensor([[0, 0, 0, 2**32]]), SHAPE, 1))
