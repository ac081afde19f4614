"""Each sampler against its plain loop."""

import numpy as np
import pytest
import torch

import sureops
import sureops.torch as ops
from tests.cases import HUGE, map_arrays, repeated, zeros
from tests.graph_sampling import reference
from tests.graph_sampling.reference import random_graph, sorted_by_time
from tests.support import assert_same_bits_for_any_threads, seeded

pytestmark = [pytest.mark.any_isa, pytest.mark.cpu_only]

SIZES = {"a": 40, "b": 900, "c": 7}
EDGE_TYPES = [("a", "x", "b"), ("b", "y", "a"), ("b", "z", "b"), ("a", "w", "c")]
PLAIN = ("n", "to", "n")


def lists(results):
    return map_arrays(np.ndarray.tolist, results)


def typed_graph(rng, sizes=SIZES, edge_types=EDGE_TYPES):
    graphs = {key: random_graph(rng, sizes[key[0]], sizes[key[2]], 4) for key in edge_types}
    return [{key: graph[part] for key, graph in graphs.items()} for part in range(2)]


def random_call(rng, sizes, edge_types, kind):
    rowptr, col = typed_graph(rng, sizes, edge_types)
    seeds = {name: rng.integers(sizes[name], size=rng.integers(9)) for name in list(sizes)[1::-1]}
    counts = {key: rng.choice([-1, 0, 1, 2, 3, 5, 70], 2).tolist() for key in edge_types}
    options = {"replace": rng.random() < 0.3, "disjoint": kind != "plain"}
    if kind.endswith("time"):
        strategy = options["temporal_strategy"] = str(rng.choice(["uniform", "last", "unsorted"]))
        by_node = {name: rng.integers(-5, 9, size=sizes[name]) for name in list(sizes)[:2]}
        by_edge = {key: rng.integers(-5, 9, size=len(col[key])) for key in edge_types[:3]}
        options[kind] = by_node if kind == "node_time" else by_edge
        if kind == "edge_time" or rng.random() < 0.5:
            options["seed_time"] = {name: rng.integers(9, size=len(seeds[name])) for name in seeds}
        for key in edge_types[:3] if strategy != "unsorted" else ():
            times = by_edge[key] if kind == "edge_time" else by_node[key[2]][col[key]]
            order = sorted_by_time(rowptr[key], times)
            col[key], by_edge[key] = col[key][order], by_edge[key][order]
    if rng.random() < 0.3 and options.get("temporal_strategy") != "unsorted":
        options["edge_weight"] = {edge_types[0]: rng.integers(3, size=len(col[edge_types[0]]))}
    return (rowptr, col, seeds, counts), options


KINDS = ["plain", "disjoint", "node_time", "edge_time"]


@pytest.mark.parametrize("kind", KINDS)
def test_heterogeneous_samples_replay(kind):
    for seed in range(20):
        graph, options = random_call(np.random.default_rng(seed), SIZES, EDGE_TYPES, kind)
        results = sureops.hetero_neighbor_sample(*graph, **options, rng=seed)
        assert lists(results) == reference.replay(*graph, results[3], **options)

        rows, cols, nodes, edges, *_ = lists(
            sureops.hetero_neighbor_sample(*graph, **options, induced=True, rng=seed)
        )
        assert nodes == lists(results[2])
        for key in EDGE_TYPES if seed < 5 else ():
            expected = reference.induced(graph[0][key], graph[1][key], nodes[key[0]], nodes[key[2]])
            assert [rows[key], cols[key], edges[key]] == expected


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("nodes", [12, 3000], ids=["numbered directly", "hashed"])
def test_plain_samples_replay(kind, nodes):
    def only(value):
        return next(iter(value.values())) if isinstance(value, dict) else value

    for seed in range(12):
        graph, options = random_call(np.random.default_rng(seed), {"n": nodes}, [PLAIN], kind)
        plain = {name: only(value) for name, value in options.items()}
        results = sureops.neighbor_sample(*map(only, graph), **plain, rng=seed)
        expected = reference.replay(*graph, {PLAIN: results[3]}, **options)
        assert lists(results) == tuple(map(only, expected))


def test_a_known_sample():
    results = sureops.neighbor_sample([0, 2, 4, 5, 6], [1, 2, 0, 3, 0, 1], [0], [-1, -1])
    edges = [0, 1, 2, 3, 4]
    assert lists(results) == (
        *([0, 0, 1, 1, 2], [1, 2, 0, 3, 0], [0, 1, 2, 3]),
        *(edges, [1, 2, 1], [2, 3]),
    )


def test_nothing_to_sample():
    assert lists(sureops.neighbor_sample([0], [], [], [3])) == ([], [], [], [], [0, 0], [0])
    assert lists(sureops.neighbor_sample([0, 1], [0], [0], [])) == ([], [], [0], [], [1], [])
    assert lists(sureops.ego_sample([0, 1], [0], [], 2, 2)) == ([0], [], [], [], [0], [])
    assert lists(sureops.sample_adj([0, 1], [0], [0, 0], 0)) == ([0, 0, 0], [], [0, 0], [])
    assert lists(sureops.hetero_neighbor_sample({}, {}, {"a": [3]}, [2]))[2] == {"a": [3]}


def test_a_call_does_not_depend_on_the_size_of_the_graph():
    """Neither array could be read whole, nor could anything of their size be allocated."""
    nodes = sureops.neighbor_sample(zeros(HUGE), [], [HUGE - 2], [3, 3], disjoint=True)[2]
    assert nodes.tolist() == [[0, HUGE - 2]]
    for edges, count in ((HUGE, 3), (HUGE, 100), (2**55, 3)):
        drawn = sureops.neighbor_sample([0, edges, edges], repeated(1, edges), [0], [count])[3]
        assert len(set(drawn)) == count
        assert 2**20 < drawn.max() < edges


def test_a_memory_mapped_graph(tmp_path):
    graph = random_graph(np.random.default_rng(0), 500, 500, 5)
    for name, array in zip("rc", graph, strict=True):
        np.save(tmp_path / name, array.astype(np.int32))
    mapped = [np.load(tmp_path / f"{name}.npy", mmap_mode="r") for name in "rc"]
    samples = [sureops.neighbor_sample(*form, [3, 4], [3, 3], rng=1) for form in (graph, mapped)]
    assert lists(samples[0]) == lists(samples[1])


@pytest.mark.parametrize("nodes", [20, 5000])
def test_induced_subgraph(nodes):
    rng = np.random.default_rng(nodes)
    rowptr, col = random_graph(rng, nodes, nodes, 40)
    kept = rng.integers(nodes, size=150)
    offsets, local, edges = sureops.induced_subgraph(rowptr, col, kept)
    rows = np.repeat(np.arange(len(kept)), np.diff(offsets))
    assert lists([rows, local, edges]) == reference.induced(rowptr, col, kept, kept)


@pytest.mark.parametrize("count", [-1, 3])
def test_ego_networks(count):
    rowptr, col = random_graph(np.random.default_rng(1), 300, 300, 3)
    seeds = [5, 200, 5, 17]
    offsets, local, nodes, edges, ptr, roots = sureops.ego_sample(
        rowptr, col, seeds, 2, count, rng=3
    )
    reached = sureops.neighbor_sample(rowptr, col, seeds, [count] * 2, disjoint=True, rng=3)[2]
    pairs = np.stack([np.repeat(np.arange(4), np.diff(ptr)), nodes], 1).tolist()
    assert pairs == sorted(reached.tolist())
    assert [pairs[root] for root in roots] == [[i, seed] for i, seed in enumerate(seeds)]
    rows = np.repeat(np.arange(len(nodes)), np.diff(offsets))
    assert lists([rows, local, edges]) == reference.induced(rowptr, col, pairs, pairs)


def test_an_ego_network_stops_growing_and_takes_small_rows_whole():
    nodes = sureops.ego_sample([0, 3, 3, 3, 3], [1, 2, 3], [0] * 50, HUGE, 3, replace=True)[2]
    assert nodes.tolist() == [0, 1, 2, 3] * 50


@pytest.mark.parametrize(("count", "replace"), [(-1, False), (4, False), (150, True)])
def test_sample_adj_is_one_sorted_hop(count, replace):
    rowptr, col = random_graph(np.random.default_rng(2), 200, 200, 30)
    seeds = np.arange(200)[::-3]
    row, local, nodes, edges, *_ = sureops.neighbor_sample(
        rowptr, col, seeds, [count], replace=replace, rng=0
    )
    order = np.lexsort([local, row])
    expected = np.searchsorted(row, np.arange(len(seeds) + 1)), local[order], nodes, edges[order]
    for num_cols in (None, 200):
        results = sureops.sample_adj(rowptr, col, seeds, count, replace, num_cols, rng=0)
        assert lists(results) == lists(expected)


def test_sample_adj_of_a_wide_matrix():
    results = sureops.sample_adj([0, 2], [2**62, 0], [0], -1)
    assert lists(results) == ([0, 2], [0, 1], [0, 2**62], [1, 0])


@pytest.mark.parametrize("spread", [1, 2**50])
def test_relabel(spread):
    col, seeds = np.split(np.random.default_rng(0).integers(3000, size=9000) * spread, [8900])
    numbering = reference.Numbering(seeds.tolist())
    local = [numbering.number(node) for node in col.tolist()]
    assert lists(sureops.relabel(col, seeds)) == (local, numbering.keys)


@pytest.mark.parametrize("count", [-1, 6])
def test_hgt_adds_new_neighbours_and_their_edges(count):
    rowptr, col = typed_graph(np.random.default_rng(4))
    rowptr = {key: np.arange(len(ptr)) * 2 for key, ptr in rowptr.items()}
    col = {key: nodes[: rowptr[key][-1]] for key, nodes in col.items()}
    seeds = {"a": [3, 9, 3, 20]}
    rows, cols, nodes, edges = lists(sureops.hgt_sample(rowptr, col, seeds, [count] * 3, rng=0))
    sizes = {"a": 4, "b": 0, "c": 0}
    for _ in range(3):
        reached = {name: set() for name in sizes}
        for key in EDGE_TYPES:
            for node in nodes[key[0]][: sizes[key[0]]]:
                reached[key[2]] |= set(col[key][2 * node : 2 * node + 2])
        for name, size in sizes.items():
            new = reached[name] - set(nodes[name][:size])
            sizes[name] += len(new) if count < 0 else min(count, len(new))
            assert len(new & set(nodes[name][size : sizes[name]])) == sizes[name] - size
    assert sizes == {name: len(found) for name, found in nodes.items()}
    for key in EDGE_TYPES:
        expected = reference.induced(rowptr[key], col[key], nodes[key[0]], nodes[key[2]])
        assert [rows[key], cols[key], edges[key]] == expected


def test_hgt_looks_at_fifty_edges_of_a_hub():
    key, targets = ("a", "to", "b"), np.arange(80)[::-1] * 3
    _, cols, nodes, edges = sureops.hgt_sample({key: [0, 80]}, {key: targets}, {"a": [0]}, [-1])
    assert len(nodes["b"]) == 50
    assert 20 <= len(edges[key]) <= 50
    assert targets[edges[key]].tolist() == nodes["b"][cols[key]].tolist()


@pytest.mark.parametrize("kind", ["plain", "weighted", "timed", "induced"])
def test_threads_change_nothing(kind):
    rowptr, col = map(torch.from_numpy, random_graph(np.random.default_rng(0), 9000, 9000, 10))
    times = {"edge_time": torch.arange(len(col)), "seed_time": torch.full([300], len(col) * 3 // 4)}
    options = {
        "weighted": {"edge_weight": torch.rand(len(col))},
        "timed": times | {"disjoint": True},
        "induced": {"induced": True},
    }.get(kind, {})
    call = ops.neighbor_sample, rowptr, col, torch.arange(300), [8, 5, 2]
    assert_same_bits_for_any_threads(lambda: seeded(*call, **options))
