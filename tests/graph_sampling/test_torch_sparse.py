"""The sampling functions of the torch_sparse stand-in. tests/peers compares its operators."""

import sys

import pytest
import torch
from torch_sparse import SparseTensor
from torch_sparse.metis import partition
from torch_sparse.rw import random_walk
from torch_sparse.saint import saint_subgraph
from torch_sparse.sample import sample, sample_adj

from tests.support import refused, seeded

pytestmark = [pytest.mark.any_isa, pytest.mark.cpu_only]
OPERATORS = torch.ops.torch_sparse


def dense(rows, cols):
    """No row is empty."""
    matrix = (torch.rand(rows, cols) + 1) * (torch.rand(rows, cols) < 0.4)
    matrix[:, -1] = 1
    return matrix


@pytest.mark.parametrize("shape", [(6, 6), (4, 9), (9, 4)])
def test_sample_draws_every_column_of_a_row(shape):
    matrix = dense(*shape)
    for subset in (None, torch.tensor([2, -1, 0]), torch.arange(shape[0]) > 1):
        rows = matrix if subset is None else matrix[subset]
        drawn = SparseTensor.from_dense(matrix).sample(200, subset)
        assert torch.equal(torch.zeros_like(rows).scatter_(1, drawn, 1), rows.sign())


def test_sample_adj_keeps_values_and_their_gradients():
    matrix, subset = dense(7, 12).requires_grad_(), torch.tensor([5, 1, 2])
    adj, nodes = SparseTensor.from_dense(matrix).sample_adj(subset, -1)
    assert torch.equal(adj.to_dense(), matrix[subset][:, nodes])
    adj.sum().backward()
    assert matrix.grad.sum() == adj.nnz() == matrix[subset].count_nonzero()


def test_saint_subgraph():
    matrix, nodes = dense(9, 9), torch.tensor([1, 4, 5, 8])
    adj, edges = SparseTensor.from_dense(matrix).saint_subgraph(nodes)
    assert torch.equal(adj.to_dense(), matrix[nodes][:, nodes])
    assert torch.equal(adj.storage.value(), matrix[matrix > 0][edges])


def test_walks_follow_entries():
    matrix = dense(9, 9)
    walks = SparseTensor.from_dense(matrix).random_walk(torch.arange(9), 5)
    assert walks[:, 0].tolist() == list(range(9))
    assert matrix[walks[:, :-1], walks[:, 1:]].all()


def test_the_functions_script():
    def program(adj: SparseTensor, nodes: torch.Tensor):
        parts = sample_adj(adj, nodes, 2)[1], saint_subgraph(adj, nodes)[1]
        return parts, sample(adj, 2, nodes), random_walk(adj, nodes, 2)

    call = SparseTensor.from_dense(dense(9, 9)), torch.tensor([1, 4, 8])
    torch.testing.assert_close(seeded(torch.jit.script(program), *call), seeded(program, *call))


@pytest.mark.parametrize("options", [{}, {"balance_edge": True}, {"node_weight": torch.ones(12)}])
def test_partition_cuts_the_light_edges(options):
    pytest.importorskip("pymetis")
    group = torch.arange(12) % 2
    matrix = torch.where(group[:, None] == group, 5.0, 0.1)
    adj, ptr, order = SparseTensor.from_dense(matrix).partition(2, True, True, **options)
    assert ptr.tolist() == [0, 6, 12]
    assert len(group[order[:6]].unique()) == 1
    assert torch.equal(adj.to_dense(), matrix[order][:, order])


def test_partition_names_the_package_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymetis", None)
    adj = SparseTensor.from_dense(dense(4, 4))
    assert partition(adj, 1)[1].tolist() == [0, 4]
    with pytest.raises(ImportError, match="pymetis"):
        partition(adj, 2)


def test_errors_use_its_names():
    colptr, row, seeds = torch.tensor([0, 2]), torch.tensor([0, -3]), torch.tensor([0])
    with refused("neighbor_sample", "row[1] is -3", "colptr"):
        OPERATORS.neighbor_sample(colptr, row, seeds, [2], False, True)
    with pytest.raises(ValueError, match=r"hgt_sample: row_dict\['a__to__a'\]\[1\] is -3"):
        OPERATORS.hgt_sample({"a__to__a": colptr}, {"a__to__a": row}, {"a": seeds}, {"a": [1]}, 1)
    with refused("relabel_one_hop", "value has shape (3,)"):
        OPERATORS.relabel_one_hop(colptr, row, torch.ones(3), seeds, False)
