import importlib

import pytest
import torch
import torch_cluster

import sureops.torch as native
from tests.support import refused

pytestmark = pytest.mark.any_isa

POINTS, BATCH, PTR = torch.rand(40, 3), torch.arange(40) // 20, torch.tensor([0, 20, 40])
ROWPTR, COL = torch.tensor([0, 3, 3, 8]), torch.tensor([1, 2, 0, 0, 1, 1, 2, 0])


def test_the_submodules_serve_the_native_functions():
    modules = {
        "fps": ["fps"],
        "graclus": ["graclus_cluster"],
        "grid": ["grid_cluster"],
        "knn": ["knn", "knn_graph"],
        "nearest": ["nearest"],
        "radius": ["radius", "radius_graph"],
        "rw": ["random_walk"],
    }
    for module, names in modules.items():
        found = importlib.import_module(f"torch_cluster.{module}")
        for name in names:
            assert getattr(found, name) is getattr(torch_cluster, name) is getattr(native, name)


def test_what_pyg_probes():
    assert torch_cluster.__version__ == "1.6.3"
    assert "batch_size" in torch_cluster.knn.__doc__


PAIR, SIZE = (POINTS, POINTS.flip(0)), torch.full((3,), 0.3)


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("fps", (POINTS, PTR, torch.tensor(0.3), True), lambda: native.fps(POINTS, BATCH, 0.3)),
        ("graclus", (ROWPTR, COL, None), lambda: native.graclus_cluster_csr(ROWPTR, COL)),
        ("grid", (POINTS, SIZE, None, None), lambda: native.grid_cluster(POINTS, SIZE)),
        ("knn", (*PAIR, PTR, PTR, 3, False, 1), lambda: native.knn(*PAIR, 3, BATCH, BATCH)),
        ("nearest", (*PAIR, PTR, PTR), lambda: native.nearest(*PAIR, BATCH, BATCH)),
        (
            "radius",
            (*PAIR, PTR, PTR, 0.4, 5, 1),
            lambda: native.radius(*PAIR, 0.4, BATCH, BATCH, 5),
        ),
        (
            "random_walk",
            (ROWPTR, COL, COL, 3, 1.0, 1.0),
            lambda: native.random_walk_csr(ROWPTR, COL, COL, 3, return_edge_indices=True),
        ),
    ],
)
def test_torch_ops(name, args, expected):
    result = getattr(torch.ops.torch_cluster, name)(*args)
    torch.manual_seed(0)
    torch.testing.assert_close(result, expected())


@pytest.mark.parametrize(("size", "counts"), [(1, [5, 0, 3]), (0.5, [3, 0, 2]), (4.9, [4, 0, 3])])
@pytest.mark.parametrize("scripted", [False, True])
def test_neighbor_sampler(size, counts, scripted):
    sampler = torch_cluster.neighbor_sampler
    sampler, start = torch.jit.script(sampler) if scripted else sampler, torch.tensor([2, 1, 0])
    seen = [set(), set(), set()]
    for _ in range(20):
        for i, edges in enumerate(sampler(start, ROWPTR, size).split(counts)):
            assert len(set(edges.tolist())) == counts[i]
            seen[i] |= set(edges.tolist())
    assert seen == [{3, 4, 5, 6, 7}, set(), {0, 1, 2}]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ((torch.tensor([0, 3]), ROWPTR, 2), ["start[1]", 3]),
        ((COL, ROWPTR.flip(0), 2), ["rowptr", "sorted"]),
        ((COL.float(), ROWPTR, 2), ["start", "float32"]),
        ((COL[None], ROWPTR, 2), ["start", "2-D"]),
        ((COL, [0, 3], 2), ["rowptr", "list"]),
        ((COL, ROWPTR, 0), ["size", 0]),
        ((COL, ROWPTR, "all"), ["size"]),
    ],
)
def test_neighbor_sampler_refuses(args, words):
    with refused("neighbor_sampler", *words):
        torch_cluster.neighbor_sampler(*args)
