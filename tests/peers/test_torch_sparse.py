"""The stand-in gives the real torch_sparse's results and gradients, and opens its files."""

import importlib
import inspect
import pickle
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

from tests.spmm.sparse_tensors import TRIALS, example, flattened

real = pytest.importorskip("torch_sparse")
ours = importlib.import_module("sureops.compat.stand_ins.torch_sparse")


def outcome(package, call, values, cached):
    matrix, x = example(package, values), torch.linspace(-1, 2, 15).double().view(5, 3).cos()
    leaves = [x.requires_grad_()]
    if matrix.has_value():
        leaves.append(matrix.storage.value().requires_grad_())
        matrix.set_value_(leaves[1] * 1, "coo")  # So that it can be edited in place.
    results = flattened(call(package, matrix.fill_cache_() if cached else matrix, x))
    outputs = [r.square().sum() for r in results if getattr(r, "requires_grad", False)]
    return results, torch.autograd.grad(outputs, leaves, allow_unused=True) if outputs else None


@pytest.mark.parametrize(("name", "call", "values"), TRIALS, ids=[f"{t[0]}-{t[2]}" for t in TRIALS])
def test_the_same_outcome(name, call, values):
    for cached in (False, True):
        found, expected = (outcome(package, call, values, cached) for package in (ours, real))
        for a, b in zip(found[0], expected[0], strict=True):
            if isinstance(b, torch.Tensor):
                assert_close(a, b)
            else:
                assert a == b
        assert_close(found[1], expected[1])


def parameters(function):
    listed = inspect.signature(function).parameters.values()
    return [(p.name, p.default) for p in listed if p.name not in ("self", "src")]


def test_every_name_exists():
    assert set(ours.__all__) == set(real.__all__)
    pairs = [(getattr(ours, name), getattr(real, name)) for name in real.__all__]
    for cls in ("SparseStorage", "SparseTensor"):
        classes = getattr(ours, cls), getattr(real, cls)
        pairs += [[getattr(c, name) for c in classes] for name in vars(classes[1])]
    for found, expected in pairs:
        if inspect.isroutine(expected) and expected.__name__ != "<lambda>":
            assert parameters(found) == parameters(expected)


class Layer(torch.nn.Module):
    def forward(self, matrix: real.SparseTensor, x: torch.Tensor) -> torch.Tensor:
        return real.matmul(real.set_diag(matrix), x, "mean")


# It runs with the stand-in in place of the real package.
OPEN_AND_SAVE = """
import importlib.util, pickle, sys, torch, sureops.compat
sureops.compat.install("torch_sparse", "torch_scatter", replace=["torch_sparse", "torch_scatter"])
import torch_sparse
if importlib.util.find_spec("pyg_lib"):  # The real package's scripted sort calls its operator.
    import pyg_lib
assert "sureops" in torch_sparse.__file__
folder = sys.argv[1]
torch.serialization.add_safe_globals([torch_sparse.SparseTensor, torch_sparse.SparseStorage])
matrices, x = torch.load(f"{folder}/real.pt", weights_only=True)
with open(f"{folder}/real.pkl", "rb") as file:
    matrices.append(pickle.load(file))
layer = torch.jit.load(f"{folder}/layer.pt")
torch.save([(a, a.t(), a @ x, layer(a, x)) for a in matrices], f"{folder}/ours.pt")
"""


def test_pickles_and_scripted_layers_are_exchanged(tmp_path):
    matrices = [example(real, "none"), example(real).fill_cache_(), example(real, seed=1)]
    x = torch.randn(5, 3, dtype=torch.float64)
    torch.save((matrices[:2], x), tmp_path / "real.pt")
    (tmp_path / "real.pkl").write_bytes(pickle.dumps(matrices[2]))
    torch.jit.script(Layer()).save(tmp_path / "layer.pt")
    subprocess.run([sys.executable, "-c", OPEN_AND_SAVE, tmp_path], check=True, timeout=120)
    found = torch.load(tmp_path / "ours.pt", weights_only=False)
    assert type(found[0][1]) is real.SparseTensor
    assert_close(flattened(found), flattened([(a, a.t(), a @ x, Layer()(a, x)) for a in matrices]))
