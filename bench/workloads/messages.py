"""Attention weights and maxima over a graph's edges, beside PyG's steps and sparse products."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

import sureops.torch as ops
from bench.harness import Contest, Workload, close_to_scale, peer, with_backward
from bench.workloads.spmm import skewed_matrix

NODES, EDGES = 100_000, 1_000_000


def edge_scores(row: Tensor, col: Tensor, query: Tensor, key: Tensor, score: str) -> Tensor:
    q, k = query.index_select(0, row), key.index_select(0, col)
    return (q * k if score == "dot" else leaky_relu(q + k, 0.2)).sum(2)


def maximum_by_row(values: Tensor, row: Tensor, rows: int) -> Tensor:
    start, spread = values.new_zeros(rows, values.shape[1]), row[:, None].expand_as(values)
    return start.scatter_reduce(0, spread, values, "amax", include_self=False)


def softmax_by_row(scores: Tensor, row: Tensor, rows: int) -> Tensor:
    powers = (scores - maximum_by_row(scores.detach(), row, rows).index_select(0, row)).exp()
    totals = powers.new_zeros(rows, powers.shape[1]).index_add(0, row, powers)
    return powers / totals.index_select(0, row)


def attention(nodes: int, edges: int, heads: int, channels: int, score: str) -> Contest:
    rowptr, col, _ = skewed_matrix(nodes, edges)
    row, pyg = ops.ptr2ind(rowptr, len(col)), peer("torch_geometric.utils")
    inputs = torch.randn(2, nodes, heads, channels)

    def in_steps(softmax: Any) -> Any:
        return with_backward(lambda q, k: softmax(edge_scores(row, col, q, k, score)), *inputs)

    rivals = {
        "PyTorch": in_steps(partial(softmax_by_row, row=row, rows=nodes)),
        "PyG's softmax": pyg and in_steps(partial(pyg.softmax, ptr=rowptr)),
    }
    ours = with_backward(partial(ops.edge_attention, rowptr, col, score=score), *inputs)
    return Contest(ours, rivals, close_to_scale)


def _same_up_to_ties(ours: tuple[Tensor, ...], theirs: tuple[Tensor, ...]) -> None:
    """The sparse products give all of a gradient to one of two equal neighbours."""
    assert torch.equal(ours[0], theirs[0])
    close_to_scale([ours[1].sum(0)], [theirs[1].sum(0)])
    assert ((ours[1] - theirs[1]).abs() > 1e-2).float().mean() < 1e-5


def maximum(nodes: int, edges: int, channels: int) -> Contest:
    rowptr, col, value = skewed_matrix(nodes, edges)
    row, input = ops.ptr2ind(rowptr, len(col)), torch.randn(nodes, channels)
    functions: dict[str, Any] = {
        "scatter_reduce": lambda x: maximum_by_row(x.index_select(0, col), row, nodes)
    }
    if input.is_cpu:
        csr = torch.sparse_csr_tensor(rowptr, col, torch.ones_like(value), (nodes, nodes))
        functions["torch.sparse.mm"] = lambda x: torch.sparse.mm(csr, x, "amax")
    if torch_sparse := peer("torch_sparse"):
        matrix = torch_sparse.SparseTensor(None, rowptr, col, None, (nodes, nodes), True)
        functions["torch_sparse"] = partial(matrix.matmul, reduce="max")
    return Contest(
        with_backward(partial(ops.neighbor_max, rowptr, col), input),
        {name: with_backward(function, input) for name, function in functions.items()},
        _same_up_to_ties,
    )


def rows(nodes: int, edges: int) -> list[Workload]:
    """The two forms of attention are those of GATConv and TransformerConv."""
    size, attend = f"with backward, {edges:,} edges", partial(attention, nodes, edges, 8)
    return [
        Workload(f"edge_attention {size}, additive, 8 x 1", partial(attend, 1, "additive")),
        Workload(f"edge_attention {size}, dot, 8 x 16", partial(attend, 16, "dot")),
        Workload(f"neighbor_max {size} x 128", partial(maximum, nodes, edges, 128)),
    ]


WORKLOADS = [*rows(NODES, EDGES), *rows(100, 500)]
