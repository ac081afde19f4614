"""Networks exchange their state_dict with the real spconv 2, and then agree with it."""

import ctypes
import importlib
from functools import partial

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from tests.sparse_conv.reference import voxels

real = pytest.importorskip("spconv.pytorch")
ours = importlib.import_module("sureops.compat.stand_ins.spconv.pytorch")
SHAPE = [9, 10, 11]


def network(spconv):
    return spconv.SparseSequential(
        spconv.SubMConv3d(3, 8, (5, 3, 1), indice_key="stem"),
        nn.BatchNorm1d(8),
        spconv.SubMConv3d(8, 6, 1),
        spconv.SparseConv3d(6, 20, 3, 2, 1, indice_key="down"),
        spconv.SubMConv3d(20, 5, 3, dilation=2),
        spconv.SparseInverseConv3d(5, 7, 3, "down"),
        spconv.SparseMaxPool3d(2),
        spconv.SparseConvTranspose3d(7, 4, (2, 3, 2), 2, bias=False),
        spconv.ToDense(),
    )


@pytest.mark.parametrize("saver", [0, 1], ids=["from spconv", "to spconv"])
def test_checkpoints_are_exchanged(saver, monkeypatch, request, tmp_path):
    # Its CPU build asks for a CUDA stream in the backward pass.
    monkeypatch.setattr(real.ops, "get_current_stream", lambda: 0)
    # With several threads, from PyTorch's OpenMP or its own, it adds to wrong rows now and then.
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)
    ctypes.CDLL(importlib.import_module("spconv.core_cc").__file__).omp_set_num_threads(1)
    torch.manual_seed(saver)
    models = network(real), network(ours)
    torch.save(models[saver].state_dict(), tmp_path / "model.pt")
    models[1 - saver].load_state_dict(torch.load(tmp_path / "model.pt"))
    features, outcomes = torch.randn(300, 3, requires_grad=True), []
    for spconv, model in zip((real, ours), models, strict=True):
        out = model(spconv.SparseConvTensor(features, voxels(300, SHAPE), SHAPE, 2))
        leaves = features, *model.parameters()
        outcomes.append((out, *torch.autograd.grad(out.square().sum(), leaves)))
    assert_close(*outcomes, rtol=1e-3, atol=1e-4)


def test_a_seed_gives_the_same_initial_weights():
    states = []
    for spconv in (real, ours):
        torch.manual_seed(0)
        states.append(network(spconv).state_dict())
    assert_close(*states)
