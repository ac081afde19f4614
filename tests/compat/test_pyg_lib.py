import inspect
import os
import sys
from types import ModuleType, SimpleNamespace

import pyg_lib
import pytest
import torch

import sureops.torch as native
from tests.support import refused, run_python

pytestmark = pytest.mark.any_isa

POINTS, BATCH, PTR = torch.rand(40, 3), torch.arange(40) // 20, torch.tensor([0, 20, 40])
PAIR, SIZE = (POINTS, POINTS.flip(0)), torch.full((3,), 0.3)
ROWPTR, COL = torch.tensor([0, 3, 3, 8]), torch.tensor([1, 2, 0, 0, 1, 1, 2, 0])


@pytest.mark.parametrize(
    ("function", "args", "expected"),
    [
        (pyg_lib.ops.fps, (POINTS, PTR), lambda: native.fps(POINTS, BATCH)),
        (pyg_lib.ops.knn, (*PAIR, 3, PTR, PTR), lambda: native.knn(*PAIR, 3, BATCH, BATCH)),
        (pyg_lib.ops.radius, (*PAIR, 0.4), lambda: native.radius(*PAIR, 0.4)),
        (pyg_lib.ops.nearest, (*PAIR, PTR, PTR), lambda: native.nearest(*PAIR, BATCH, BATCH)),
        (pyg_lib.ops.grid_cluster, (POINTS, SIZE), lambda: native.grid_cluster(POINTS, SIZE)),
        (
            pyg_lib.ops.graclus_cluster,
            (ROWPTR, COL),
            lambda: native.graclus_cluster_csr(ROWPTR, COL),
        ),
        (
            pyg_lib.sampler.random_walk,
            (ROWPTR.int(), COL, COL, 4, 0.5, 2.0),
            lambda: native.random_walk_csr(ROWPTR, COL, COL, 4, 0.5, 2.0).int(),
        ),
    ],
)
def test_the_functions_match_the_native_ones(function, args, expected):
    wanted = expected()
    for variant in (function, torch.jit.script(function)):
        torch.manual_seed(0)
        torch.testing.assert_close(variant(*args), wanted)


def test_an_operator_compiles():
    compiled = torch.compile(pyg_lib.ops.nearest, backend="aot_eager", fullgraph=True)
    assert torch.equal(compiled(*PAIR), native.nearest(*PAIR))


def test_errors_use_its_names():
    with refused("random_walk", "seed[0]", 9):
        pyg_lib.sampler.random_walk(ROWPTR, COL, torch.tensor([9]), 2)


def test_what_pyg_probes():
    assert not {"edge_time", "edge_weight"} & set(
        inspect.signature(pyg_lib.sampler.neighbor_sample).parameters
    )
    assert not any(hasattr(pyg_lib.ops, name) for name in ("index_sort", "segment_matmul"))
    with pytest.raises(ImportError, match="pyg-lib"):
        pyg_lib.sampler.neighbor_sample()


def sample(disjoint=False):
    graph = ROWPTR.int(), COL.int(), COL[:1].int()
    options = True, False, True, disjoint, "uniform", True
    return torch.ops.pyg.neighbor_sample(*graph, [2, 1], None, None, *options)


@pytest.fixture
def sparse_calls(monkeypatch):
    """A torch_sparse whose samplers return 0, 1, 2 and 3 as node, row, col and edge."""
    calls, parts = [], torch.arange(4).split(1)
    samplers = SimpleNamespace(
        neighbor_sample=lambda *args: calls.append(args) or parts,
        hetero_neighbor_sample=lambda *args: calls.append(args) or [{"a": p} for p in parts],
    )
    monkeypatch.setitem(sys.modules, "torch_sparse", ModuleType("torch_sparse"))
    monkeypatch.setattr(torch.ops, "torch_sparse", samplers)
    return calls


def test_sampling_goes_to_torch_sparse(sparse_calls):
    torch.testing.assert_close(torch.cat(sample()), torch.tensor([1, 2, 0, 3]).int())
    torch.testing.assert_close(sparse_calls[0], (ROWPTR, COL, COL[:1], [2, 1], False, True))
    with pytest.raises(ImportError, match="real pyg-lib"):
        sample(disjoint=True)


def test_heterogeneous_sampling_goes_to_torch_sparse(sparse_calls):
    graph = ["a"], [("a", "to", "a")], {"e": ROWPTR}, {"e": COL}, {"a": COL[:1]}, {"e": [2, 1, 1]}
    options = True, True, False, False, "uniform", True
    result = torch.ops.pyg.hetero_neighbor_sample(*graph, None, None, *options)
    assert [part["a"].item() for part in result] == [1, 2, 0, 3]
    assert sparse_calls[0][-3:] == (3, True, False)


def test_sampling_without_torch_sparse_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_sparse", None)
    with pytest.raises(ImportError, match="pyg-lib or torch-sparse"):
        sample()


REAL = {
    "pyg_lib/__init__.py": "from . import ops\n__version__ = '0.4.0'",
    "pyg_lib/ops.py": "knn = 7",
}
BROKEN = {**REAL, "pyg_lib/__init__.py": "from . import ops\nraise OSError('undefined symbol')"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (REAL, "0.4.0 True [0, 2]"),
        (BROKEN, "0.6.0 False [0, 2]"),
        ({"torch_geometric/__init__.py": "__version__ = '2.3.1'"}, "absent"),
    ],
)
def test_when_the_stand_in_gives_way(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    code = """
        import importlib.util, sureops.compat
        sureops.compat.install()
        if importlib.util.find_spec("pyg_lib") is None:
            print("absent")
        else:
            import pyg_lib.ops, torch
            rows = pyg_lib.ops.fps(torch.arange(3.0), torch.tensor([0, 3]), random_start=False)
            print(pyg_lib.__version__, pyg_lib.ops.knn == 7, rows.tolist())
    """
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    assert run_python(code, env=env).strip() == expected
