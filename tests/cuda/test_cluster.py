"""Inputs that reach each path of the cluster family's kernels."""

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import assert_same_as_cpu, needs_kernels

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
    assert_same_as_cpu(ops.graclus_cluster, row, col, None, NODES)
    assert_same_as_cpu(ops.graclus_cluster, row, col, torch.rand(len(row)).half())


@pytest.mark.parametrize("order", ["none", "row", "row and col"])
@pytest.mark.parametrize(("p", "q"), [(1.0, 1.0), (0.5, 3.0), (1e-9, 2.0)])
def test_walks(order, p, q):
    arguments = *edge_list(order), torch.arange(NODES), 6, p, q
    assert_same_as_cpu(ops.random_walk, *arguments, return_edge_indices=True)
    if order != "none":
        assert_same_as_cpu(ops.random_walk, *arguments, coalesced=False)
