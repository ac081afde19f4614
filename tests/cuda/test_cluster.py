"""Inputs that reach each path of the cluster family's kernels."""

import pytest
import torch

import sureops.torch as ops
from sureops._torch.kernels import kernels
from tests.cuda.pretend import pretended_gpu
from tests.cuda.support import (
    assert_refused_as_on_cpu,
    assert_same_as_cpu,
    needs_kernels,
    needs_shim,
    on_device,
    shim,
    switched,
)

pytestmark = needs_kernels

NODES = 60


def edge_list(order):
    """With loops, repeats, nodes without edges, and lists long enough to be bisected."""
    row, col = torch.randint(NODES - 5, (2, 2500))
    keys = {"none": torch.arange(2500), "row": row, "row and col": row * NODES + col}[order]
    place = keys.argsort()
    return row[place], col[place].int()


@pytest.mark.parametrize("rows", [5, 2100])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_grids(rows, dtype):
    pos, size = torch.randn(3, rows).to(dtype).T, torch.tensor([0.1, 0.3, 2.0])
    assert_same_as_cpu(ops.grid_cluster, pos, size)
    assert_same_as_cpu(ops.grid_cluster, pos, size, -torch.ones(3), torch.ones(3))


def test_a_grid_whose_numbers_barely_fit():
    pos = torch.tensor([[0, 0], [2**31, 2**31]], dtype=torch.float64)
    assert_same_as_cpu(ops.grid_cluster, pos, torch.ones(2))


@pytest.mark.parametrize("order", ["none", "row"])
def test_matching(order):
    row, col = edge_list(order)
    assert_same_as_cpu(ops.graclus_cluster, row, col, None, NODES, rng=0)
    assert_same_as_cpu(ops.graclus_cluster, row, col, torch.rand(len(row)).half(), rng=0)


def match(order, **graph):
    return kernels.graclus("graclus", **graph, node_order=order)


# One block, or a launch for each round. Node 0 has enough edges for a warp to search them.
@pytest.mark.parametrize("nodes", [300, 4100])
@pytest.mark.parametrize("dtype", [None, torch.float32, torch.float64, torch.int64])
def test_matching_with_a_hub_and_equal_or_negative_weights(nodes, dtype):
    row, col = torch.randint(nodes, (2, 4 * nodes))
    row[:200] = 0
    weight = torch.randint(-1, 3, row.shape).to(dtype) if dtype else None
    order = torch.randperm(nodes)
    order[20] = 0  # It is no permutation: one node has two turns, and one has none.
    assert_same_as_cpu(match, order, row=row, col=col, weight=weight, num_nodes=nodes)


# Along a path in order, each choice waits for the last: one block, two batches of rounds, the host.
@pytest.mark.parametrize(("length", "nodes"), [(200, 200), (24, 4100), (400, 4100)])
def test_matching_where_each_node_decides_the_next(length, nodes):
    row = torch.arange(length - 1)
    (labels,) = on_device(match, None, row=row, col=row + 1, num_nodes=nodes)
    assert labels.tolist() == [v - v % 2 * (v < length) for v in range(nodes)]


@pytest.mark.parametrize("order", ["none", "row", "row and col"])
@pytest.mark.parametrize(("p", "q"), [(1.0, 1.0), (0.5, 3.0), (1e-9, 2.0)])
def test_walks(order, p, q):
    arguments = *edge_list(order), torch.arange(NODES), 6, p, q
    assert_same_as_cpu(ops.random_walk, *arguments, return_edge_indices=True, rng=0)
    if order != "none":
        assert_same_as_cpu(ops.random_walk, *arguments, coalesced=False, rng=0)


def ring(nodes):
    return torch.arange(nodes + 1), torch.arange(1, nodes + 1) % nodes


# The larger graph is checked only where the walks go.
@pytest.mark.parametrize("nodes", [50, 40_000])
@pytest.mark.parametrize(
    ("name", "position", "value"),
    [
        ("rowptr", 0, 1),
        ("rowptr", -1, 10**6),
        ("rowptr", 45, 3),
        ("col", 44, -1),
        ("start", 299, 10**6),
    ],
)
def test_a_bad_graph_is_refused_as_on_the_cpu(nodes, name, position, value):
    rowptr, col = ring(nodes)
    start = torch.full((300,), 42)
    {"rowptr": rowptr, "col": col, "start": start}[name][position] = value
    assert_refused_as_on_cpu(ops.random_walk_csr, rowptr, col, start, 5)


@needs_shim
def test_walks_from_a_seed_are_not_captured():
    with pretended_gpu():
        ops.random_walk_csr(*ring(5), torch.arange(5), 3, p=2.0)
        with switched(shim, capturing=1), pytest.raises(RuntimeError, match="every replay"):
            ops.random_walk_csr(*ring(5), torch.arange(5), 3, p=2.0)
