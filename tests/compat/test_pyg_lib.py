import importlib.util
import inspect
import os
import sys

import pyg_lib
import pytest
import torch

import sureops.torch as native
from tests.support import refused, run_python, seeded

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
    parameters = inspect.signature(pyg_lib.sampler.neighbor_sample).parameters
    assert {"edge_time", "edge_weight"} <= set(parameters)
    assert hasattr(pyg_lib, "partition") == (importlib.util.find_spec("pymetis") is not None)


SEEDS, WEIGHT = torch.tensor([2, 0]), torch.rand(8)
EDGE_TIME, SEED_TIME = torch.arange(8), torch.tensor([6, 1])


@pytest.mark.parametrize("csc", [False, True])
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_neighbor_sample_matches_the_native_one(csc, dtype):
    graph = ROWPTR.to(dtype), COL.to(dtype), SEEDS.to(dtype), [2, 1]
    options = {"edge_time": EDGE_TIME, "seed_time": SEED_TIME, "disjoint": True}
    row, col, *rest, node_counts, edge_counts = seeded(native.neighbor_sample, *graph, **options)
    tensors = [part.to(dtype) for part in ((col, row, *rest) if csc else (row, col, *rest))]
    expected = *tensors, node_counts.tolist(), edge_counts.tolist()
    function = pyg_lib.sampler.neighbor_sample
    for variant in (function, torch.jit.script(function)):
        torch.testing.assert_close(seeded(variant, *graph, **options, csc=csc), expected)
    assert function(*graph, return_edge_id=False)[3] is None


@pytest.mark.parametrize("csc", [False, True])
def test_hetero_neighbor_sample_follows_edges_either_way(csc):
    key, start, end = ("a", "to", "b"), *("ba" if csc else "ab")
    row, col, nodes, edges, *counts = pyg_lib.sampler.hetero_neighbor_sample(
        {key: ROWPTR}, {key: COL + 10}, {start: SEEDS[1:]}, {key: [5, 5]}, csc=csc
    )
    assert (nodes[start].tolist(), nodes[end].tolist()) == ([0], [11, 12, 10])
    assert (col if csc else row)[key].tolist() == [0, 0, 0]
    assert (row if csc else col)[key].tolist() == edges[key].tolist() == [0, 1, 2]
    assert counts == [{start: [1, 0, 0], end: [0, 3, 0]}, {key: [3, 0]}]


def test_older_pyg_passes_fewer_arguments():
    options = True, False, True, False, "uniform", True
    plain = torch.ops.pyg.neighbor_sample, ROWPTR, COL, SEEDS, [2, 1], None
    typed = torch.ops.pyg.hetero_neighbor_sample, ["a"], [("a", "to", "a")]
    typed += {"a__to__a": ROWPTR}, {"a__to__a": COL}, {"a": SEEDS}, {"a__to__a": [2, 1]}, None
    for call, weight in ((plain, WEIGHT), (typed, {"a__to__a": WEIGHT})):
        expected = seeded(*call, None, None, weight, *options)
        torch.testing.assert_close(seeded(*call, None, weight, *options), expected)
        expected = seeded(*call, None, None, None, *options)[:4]
        torch.testing.assert_close(seeded(*call, None, *options), expected)


def test_subgraph():
    expected = native.induced_subgraph(ROWPTR, COL, SEEDS)
    torch.testing.assert_close(pyg_lib.sampler.subgraph(ROWPTR, COL, SEEDS), expected)
    assert pyg_lib.sampler.subgraph(ROWPTR, COL, SEEDS, False)[2] is None


def test_metis_takes_a_directed_graph_with_loops():
    pytest.importorskip("pymetis")
    metis = pyg_lib.partition.metis
    rowptr, col = 2 * torch.arange(9), torch.stack([torch.arange(8), torch.arange(1, 9) % 8], 1)
    weight = torch.tensor([[5, 9]]).repeat(8, 1)
    weight[[1, 5], 1] = 1  # The ring is cheapest to cut after these nodes.
    parts = metis(rowptr, col.flatten(), 2, edge_weight=weight.flatten(), recursive=True)
    assert (parts == parts[2]).nonzero().flatten().tolist() == [2, 3, 4, 5]
    assert metis(ROWPTR, COL, 5).tolist() == [0, 1, 2]
    with refused("metis", "col[0]", 4):
        metis(ROWPTR, COL + 3, 2)
    with refused("num_partitions", 0):
        metis(ROWPTR, COL, 0)
    with refused("node_weight[1]", -1):
        metis(ROWPTR, COL, 2, torch.tensor([1, -1, 1]))
    with refused("edge_weight", "8 integers"):
        metis(ROWPTR, COL, 2, None, WEIGHT)


def test_metis_names_the_package_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymetis", None)
    with pytest.raises(ImportError, match="pip install pymetis"):
        torch.ops.pyg.metis(ROWPTR, COL, 2)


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
