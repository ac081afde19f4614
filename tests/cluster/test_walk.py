import math
from fractions import Fraction

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

import sureops
from sureops.torch import random_walk, random_walk_csr
from tests.support import LAYOUTS, assert_same_bits_for_any_threads, refused, seeded


def offsets(row, nodes):
    return torch.searchsorted(row.contiguous(), torch.arange(nodes + 1))


def uniform_reference(rowptr, col, start, length):
    draws, col = torch.rand(len(start), length), torch.cat([col.long(), torch.tensor([0])])
    nodes, edges = start.long()[:, None], torch.empty(len(start), 0, dtype=torch.int64)
    for draw in draws.T:
        at = nodes[:, -1]
        degree = rowptr[at + 1] - rowptr[at]
        edge = torch.where(degree > 0, rowptr[at] + (draw * degree).long().minimum(degree - 1), -1)
        nodes = torch.column_stack([nodes, torch.where(degree > 0, col[edge], at)])
        edges = torch.column_stack([edges, edge])
    return nodes, edges


@given(
    nodes=st.integers(1, 30),
    edges=st.integers(0, 100),
    walks=st.integers(0, 70),
    length=st.integers(0, 6),
    dtype=st.sampled_from([torch.int32, torch.int64]),
    layout=st.sampled_from(list(LAYOUTS.values())),
)
def test_uniform_walks(nodes, edges, walks, length, dtype, layout):
    row, col = torch.randint(nodes, (2, edges), dtype=dtype)
    start = layout(torch.randint(nodes, (walks,), dtype=dtype))
    order = (row * nodes + col).argsort()
    rowptr = offsets(row[order], nodes)

    def check(ordered_col, function, first, second, **options):
        torch.testing.assert_close(
            seeded(function, *map(layout, (first, second)), start, length, **options),
            seeded(uniform_reference, rowptr, ordered_col, start, length),
        )

    options = {"return_edge_indices": True}
    check(col[order], random_walk, row, col, **options)
    check(col[order], random_walk, row[order], col[order], **options)
    check(col, random_walk, row[order], col, coalesced=False, **options)
    check(col, random_walk_csr, rowptr.to(dtype), col, **options)


@pytest.mark.parametrize(
    ("p", "q"), [(4, 0.25), (0.25, 4), (0.3, 1), (1e-3, 1e3), (1e-320, 1e300), (1e300, 1e-300)]
)
@pytest.mark.parametrize("form", ["sorted", "shuffled int64", "shuffled int32"])
def test_biased_walks_follow_the_weights(p, q, form):
    """Node 0 leads to 1 and 2, of which only 1 leads back. The others have long lists."""
    edges = [(0, 1), (0, 2), (1, 0), (1, 3), (1, 3), (1, 4), (1, 5), (2, 3), (2, 4), (2, 6)]
    edges += [(3, 0), (6, 0)] + [(node, other) for node in (3, 4) for other in range(7, 90)]
    row, col = torch.tensor(edges)[torch.randperm(len(edges))].T
    start = torch.zeros(40_000, dtype=torch.int64)
    if form == "sorted":
        walks = random_walk(row, col, start, 2, p, q)
    else:
        col = col[row.argsort()].to(torch.int32 if "32" in form else torch.int64)
        walks = random_walk_csr(offsets(row.sort().values, 90), col, start, 2, p, q)
    for middle in (1, 2):
        weights = [Fraction(0)] * 90
        for x in (target for source, target in edges if source == middle):
            weights[x] += 1 / Fraction(p if x == 0 else 1 if (x, 0) in edges else q)
        expected = torch.tensor([float(weight / sum(weights) / 2) for weight in weights])
        seen = walks[walks[:, 1] == middle, 2].bincount(minlength=90) / len(walks)
        torch.testing.assert_close(seen, expected, rtol=0, atol=0.01)


@pytest.mark.parametrize("q", [1, 0.5])
def test_any_threads(q):
    row, col = torch.randint(2000, (2, 60_000))
    assert_same_bits_for_any_threads(lambda: seeded(random_walk, row, col, row[:999], 20, 1, q))
    nodes, edges = random_walk(row, col, row[:999], 20, 1, q, return_edge_indices=True)
    assert torch.equal((row * 2000 + col).sort().values[edges], nodes[:, :-1] * 2000 + nodes[:, 1:])


def test_a_few_walks_on_a_large_graph_check_what_they_follow():
    rowptr, col, start = torch.arange(100_001), torch.arange(100_000).roll(-1), torch.tensor([5])
    assert random_walk_csr(rowptr, col, start, 3, q=2).tolist() == [[5, 6, 7, 8]]
    for name, at, value in [("col", 6, 100_000), ("rowptr", 7, -4), ("rowptr", 100_000, 100_001)]:
        graph = {"rowptr": rowptr.clone(), "col": col.clone()}
        graph[name][at] = value
        with refused(f"{name}[{at}]", value):
            random_walk_csr(**graph, start=start, walk_length=3)
    with refused("start[0]", -5):
        random_walk_csr(rowptr, col, -start, 3)


def test_numpy_arrays():
    nodes, edges = sureops.random_walk([1, 0], [2, 1], [0], 3, return_edge_indices=True)
    assert (nodes.tolist(), edges.tolist()) == ([[0, 1, 2, 2]], [[0, 1, -1]])
    walks = [sureops.random_walk_csr([0, 2, 4], [0, 1, 0, 1], [0], 999, rng=s) for s in (1, 1, 2)]
    assert walks[0].tolist() == walks[1].tolist() != walks[2].tolist()
    assert 0.45 < walks[0].mean() < 0.55


@pytest.mark.any_isa
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"start": torch.tensor([0, -3])}, ["start[1]", -3]),
        ({"start": torch.tensor([9]), "num_nodes": 2}, ["start[0]", 9, "num_nodes", 2]),
        ({"start": torch.tensor(0)}, ["start", "0-D"]),
        ({"start": [0]}, ["start", "list"]),
        ({"start": torch.tensor([0], device="meta")}, ["meta", "cpu"]),
        ({"col": torch.tensor([0])}, ["row", 2, "col", 1]),
        ({"walk_length": -2}, ["walk_length", -2]),
        ({"walk_length": 2.5}, ["walk_length"]),
        ({"walk_length": 1 << 50}, ["walk_length", 1 << 50, "limit"]),
        ({"p": 0}, ["p", 0]),
        ({"q": math.inf}, ["q", "inf"]),
        ({"q": "far"}, ["q"]),
        ({"coalesced": False}, ["row[1]", "sorted", "coalesced"]),
    ],
)
def test_bad_input(arguments, words):
    row, col = torch.tensor([[1, 0], [0, 1]])
    with refused("random_walk", *words):
        random_walk(**{"row": row, "col": col, "start": col, "walk_length": 2, **arguments})


def test_an_empty_list_is_no_edges_or_no_starts():
    none, start = torch.tensor([]), torch.tensor([1])
    assert random_walk(none, none, start, 2).tolist() == [[1, 1, 1]]
    assert random_walk(start, start, none, 2).shape == (0, 3)
    assert random_walk_csr(torch.tensor([0, 0, 0]), none, start, 1, 2.0).tolist() == [[1, 1]]


@pytest.mark.parametrize("ordered", [False, True])
def test_walks_among_mostly_lone_nodes(ordered):
    ids = torch.randperm(5000)[:12]
    row, col = ids[torch.randint(12, (2, 90))]
    row = row.sort().values if ordered else row
    order = (row * 5000 + col).argsort()
    expected = seeded(uniform_reference, offsets(row[order], 5000), col[order], ids, 4)
    walks = seeded(random_walk, row, col, ids, 4, num_nodes=5000, return_edge_indices=True)
    torch.testing.assert_close(walks, expected)


def test_a_gpu_draws_its_own_uniform_walks_in_an_operator_that_can_be_captured():
    calls = {}

    class Recording(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            calls[operator] = kwargs
            return operator(*args, **(kwargs or {}))

    with FakeTensorMode():
        graph = [torch.empty(size, dtype=torch.int64, device="cuda") for size in (5, 9, 3)]
        with Recording():
            assert random_walk_csr(*graph, 7).shape == (3, 8)
    assert calls[torch.ops.aten.rand.default]["device"].type == "cuda"
    (walk,) = (operator for operator in calls if operator.namespace == "sureops")
    assert torch.Tag.cudagraph_unsafe not in walk.tags
