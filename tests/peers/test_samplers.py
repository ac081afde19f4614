"""The stand-ins' samplers against the real pyg-lib and torch_sparse.

Their random streams differ, so chance decides nothing in these calls. Seeds are not repeated.
"""

import importlib

import pytest
import torch
from torch.testing import assert_close

REAL = [importlib.import_module(name) for name in ("pyg_lib", "torch_sparse")]
# These define no operator that the real packages have, so they come second.
pyg, sparse = (
    importlib.import_module(f"sureops.compat.stand_ins.{module.__name__}._sampling_operators")
    for module in REAL
)

pytestmark = pytest.mark.parametrize("seed", range(8))
NODES = 60
EDGE_TYPES = [("b", "y", "a"), ("a", "x", "b"), ("a", "z", "a")]
NAMES = ["__".join(key) for key in EDGE_TYPES]


@pytest.fixture(autouse=True)
def _seeded(seed):
    torch.manual_seed(seed)


def graph(times=None):
    """With times of nodes, each row is sorted by them."""
    row, col = torch.randint(NODES, (2, 200))
    order = (row * 100 + (0 if times is None else times[col])).argsort()
    return torch.searchsorted(row[order], torch.arange(NODES + 1)), col[order]


def typed_graph(times=None):
    return [
        dict(zip(NAMES, part, strict=True)) for part in zip(*map(graph, [times] * 3), strict=True)
    ]


def some_nodes(count=5):
    return torch.randperm(NODES)[:count]


def options_for(seed, times, by_node_type, by_edge_type):
    options = {"csc": seed % 2 == 0, "disjoint": seed > 1}
    if seed > 3:
        options |= {"temporal_strategy": "last", "seed_time": by_node_type(torch.randint(9, (5,)))}
        edge_time = by_edge_type(torch.arange(200) // 25)
        options |= {"node_time": by_node_type(times)} if seed > 5 else {"edge_time": edge_time}
    return options, [3, 0 if seed == 4 else 2] if seed > 3 else [-1, 50]


def test_pyg_neighbor_sample(seed):
    times = torch.randint(9, (NODES,))
    options, counts = options_for(seed, times, lambda x: x, lambda x: x)
    call = *graph(times), some_nodes(), counts
    expected = torch.ops.pyg.neighbor_sample(*call, **options)
    assert_close(pyg.neighbor_sample(*call, **options), expected)


def test_pyg_hetero_neighbor_sample(seed):
    times = torch.randint(9, (NODES,))
    options, counts = options_for(
        seed, times, lambda x: dict.fromkeys("ab", x), lambda x: dict.fromkeys(NAMES, x)
    )
    seeds = {"b": some_nodes(), "a": some_nodes()}
    call = ["a", "b"], EDGE_TYPES, *typed_graph(times), seeds, dict.fromkeys(NAMES, counts)
    theirs = {name + "_dict" * name.endswith("time"): value for name, value in options.items()}
    expected = torch.ops.pyg.hetero_neighbor_sample(*call, **theirs)
    assert_close(pyg._hetero_neighbor_sample(*call, **options), expected)


def test_pyg_subgraph(seed):
    call = *graph(), some_nodes(25), seed > 0
    assert_close(pyg.subgraph(*call), torch.ops.pyg.subgraph(*call))


def test_torch_sparse(seed):
    (rowptr, col), nodes, flag = graph(), some_nodes(5 + seed), seed % 2 == 0
    typed = *typed_graph(), {"a": nodes}
    counts = dict.fromkeys(NAMES, (-1, 50, -1))
    sampler = ["a", "b"], EDGE_TYPES, *typed, counts
    times = {"a": torch.randint(9, (NODES,))}
    calls = {
        "neighbor_sample": (rowptr, col, nodes, [-1, 50], False, flag),
        "_hetero_neighbor_sample": (*sampler, 2, False, flag),
        "_hetero_temporal_neighbor_sample": (*sampler, times, 2, False, True),
        "ego_k_hop_sample_adj": (rowptr, col, nodes, seed % 4, 50, flag),
        "saint_subgraph": (some_nodes(25), rowptr, col, col),
        "relabel": (col, nodes),
        "relabel_one_hop": (rowptr, col, torch.rand(200) if seed > 3 else None, nodes, flag),
    }
    for name, call in calls.items():
        expected = getattr(torch.ops.torch_sparse, name.lstrip("_"))(*call)
        assert_close(tuple(getattr(sparse, name)(*call)), expected, msg=name)

    call = rowptr, col, nodes, -1, False
    assert_close(sparse.sample_adj(*call)[:3], torch.ops.torch_sparse.sample_adj(*call)[:3])

    call = *typed, dict.fromkeys("ab", (NODES, NODES)), 2
    results = sparse._hgt_sample(*call), torch.ops.torch_sparse.hgt_sample(*call)
    for part in (0, 3):  # The old order of nodes is that of a hash table.
        assert_close(*[{k: v.sort().values for k, v in found[part].items()} for found in results])


def test_walks_take_the_same_steps(seed):
    call = 3 * torch.arange(NODES + 1), torch.randint(NODES, (3 * NODES,)), some_nodes(), 6
    walks = []
    for walk in (sparse.random_walk, torch.ops.torch_sparse.random_walk):
        torch.manual_seed(seed)
        walks.append(walk(*call))
    assert_close(*walks)
