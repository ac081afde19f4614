"""Products, messages and samples on graphs with ten times the nodes and edges."""

from functools import partial

import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import close_to_scale
from bench.tenfold.trial import Differentiable, Trial, Verified, sample
from bench.workloads import graph_sampling, matmul, messages, spmm


def _some_rows(rowptr: Tensor, count: int = 200) -> tuple[Tensor, Tensor, Tensor]:
    """Return rows, with the longest, then their entries, and each entry's place among the rows."""
    degrees = rowptr.diff()
    rows = torch.cat([sample(len(degrees), count), degrees.argmax()[None]]).unique()
    entries = torch.cat([rowptr[i] + torch.arange(int(degrees[i])) for i in rows])
    return rows, entries, torch.repeat_interleave(degrees[rows])


def neighbor_sample(scale: int) -> Verified:
    """The seeds grow with the graph."""
    nodes, fanouts = graph_sampling.NODES * scale, graph_sampling.FANOUTS
    rowptr, col = graph_sampling.skewed_graph.__wrapped__(nodes)  # Uncached, to free its 2 GB.
    seeds = torch.randperm(nodes)[: graph_sampling.SEEDS * scale].clone()

    def verify(result: tuple[Tensor, ...]) -> None:
        source, target, found, edges, node_counts, _ = result
        assert torch.equal(found[: len(seeds)], seeds)
        assert len(found.unique()) == len(found)
        assert len(edges.unique()) == len(edges)
        assert torch.equal(col[edges], found[target])
        assert ((rowptr[found[source]] <= edges) & (edges < rowptr[found[source] + 1])).all()
        most = torch.tensor([*fanouts, 0]).repeat_interleave(node_counts)
        assert torch.equal(
            source.bincount(minlength=len(found)), rowptr.diff()[found].minimum(most)
        )

    return Verified(partial(ops.neighbor_sample, rowptr, col, seeds, fanouts), verify)


def index_sort(scale: int) -> Verified:
    keys = torch.randint(100_000 * scale, (1_000_000 * scale,))

    def verify(result: tuple[Tensor, Tensor]) -> None:
        """Pairs of key and position that strictly rise are distinct, sorted and stable."""
        values, order = result
        assert order.shape == keys.shape
        assert torch.equal(values, keys[order])
        assert ((values * len(keys) + order).diff() > 0).all()

    return Verified(partial(ops.index_sort, keys), verify)


def sampled_op(scale: int) -> Differentiable:
    row, col = torch.randint(20_000 * scale, (2, 200_000 * scale))
    edges = sample(len(row))
    return Differentiable(
        lambda left, right: ops.sampled_op(left, right, row, col, "mul"),
        torch.randn(2, 20_000 * scale, 64).unbind(),
        lambda left, right: left[row[edges]] * right[col[edges]],
        edges,
        proportional=[0, 1],
    )


def segment_matmul(scale: int) -> Differentiable:
    ptr = matmul.uneven(50_000 * scale, 32)
    return Differentiable(
        lambda inputs, other: ops.segment_matmul(inputs, ptr, other),
        [torch.randn(50_000 * scale, 64), torch.randn(32, 64, 64)],
        lambda inputs, other: matmul.by_splitting(inputs, ptr, other),
    )


def grouped_matmul(backward: bool, scale: int) -> Verified:
    """It takes and gives lists, so the workload's own call and rival serve."""
    contest = matmul.groups(20_000 * scale, 16, 64, backward)
    loop = contest.rivals["PyG's loop"]
    assert loop
    return Verified(contest.ours, lambda ours: close_to_scale(ours, loop()))


def edge_attention(scale: int) -> Differentiable:
    nodes = messages.NODES * scale
    rowptr, col, _ = spmm.skewed_matrix(nodes, messages.EDGES * scale)
    rows, entries, place = _some_rows(rowptr)

    def plain(query: Tensor, key: Tensor) -> Tensor:
        scores = messages.edge_scores(rows[place], col[entries], query, key, "dot")
        return messages.softmax_by_row(scores, place, len(rows))

    inputs = torch.randn(2, nodes, 8, 16).unbind()
    return Differentiable(partial(ops.edge_attention, rowptr, col), inputs, plain, entries)


def neighbor_max(scale: int) -> Differentiable:
    nodes = messages.NODES * scale
    rowptr, col, _ = spmm.skewed_matrix(nodes, messages.EDGES * scale)
    rows, entries, place = _some_rows(rowptr)
    return Differentiable(
        partial(ops.neighbor_max, rowptr, col),
        [torch.randn(nodes, 128)],
        lambda input: messages.maximum_by_row(input[col[entries]], place, len(rows)),
        rows,
        proportional=[0],
    )


def spline_conv(scale: int) -> Differentiable:
    """Of degree 1, the basis is a tent on each axis. The reference blends all 125 matrices."""
    nodes, edges = 5000 * scale, 30_000 * scale
    graph, pseudo, rows = torch.randint(nodes, (2, edges)), torch.rand(edges, 3), sample(nodes)
    spline = torch.full((3,), 5), torch.ones(3, dtype=torch.uint8)
    chosen = torch.isin(graph[0], rows)
    tents = (1 - (4 * pseudo[chosen, :, None] - torch.arange(5)).abs()).clamp(min=0)
    blends = torch.einsum("ex,ey,ez->ezyx", *tents.unbind(1)).flatten(1)
    belongs = (rows[:, None] == graph[0, chosen]).float()

    def plain(x: Tensor, weight: Tensor) -> Tensor:
        sent = (blends[:, :, None] * x[graph[1, chosen], None]).flatten(1) @ weight.flatten(0, 1)
        return belongs @ sent / belongs.sum(1, keepdim=True).clamp(min=1)

    return Differentiable(
        lambda x, weight: ops.spline_conv(x, graph, pseudo, weight, *spline),
        [torch.randn(nodes, 32), torch.randn(125, 32, 64)],
        plain,
        rows,
        proportional=[0, 1],
    )


def product(reduce: str, scale: int) -> Differentiable:
    nodes = spmm.NODES * scale
    rowptr, col, value = spmm.skewed_matrix(nodes, spmm.EDGES * scale)
    colptr, _, order = ops.csr_transpose(rowptr, col, nodes)
    rows, entries, place = _some_rows(rowptr)

    def plain(mat: Tensor) -> Tensor:
        terms = value[entries, None] * mat[col[entries]]
        if reduce == "max":
            return messages.maximum_by_row(terms, place, len(rows))
        return terms.new_zeros(len(rows), 128).index_add(0, place, terms)

    ours = partial(ops.spmm, rowptr, col, value, reduce=reduce, colptr=colptr, order=order)
    return Differentiable(ours, [torch.randn(nodes, 128)], plain, rows, proportional=[0])


def coalescing(scale: int) -> Verified:
    nodes = spmm.NODES * scale
    row, col = spmm.skewed_edges(nodes, spmm.EDGES * scale)

    def verify(result: tuple[Tensor, ...]) -> None:
        keys, slots = result[0] * nodes + result[1], result[2]
        assert (keys.diff() > 0).all()
        assert torch.equal(keys[slots], row * nodes + col)
        assert slots.bincount(minlength=len(keys)).all()

    return Verified(partial(ops.coo_coalesce, row, col, nodes, nodes), verify)


TRIALS = [
    Trial(
        "graph_sampling", "neighbor_sample, 1,024 seeds, [15, 10, 5], 25M edges", neighbor_sample
    ),
    Trial("indexing", "index_sort, 1M below 100,000", index_sort),
    Trial("indexing", "sampled_op, 200,000 x 64", sampled_op),
    Trial("matmul", "segment_matmul, 50,000 rows in 32 segments, 64 to 64", segment_matmul),
    Trial("matmul", "grouped_matmul, 20,000 rows in 16 groups", partial(grouped_matmul, False)),
    Trial("matmul", "grouped_matmul, the same with backward", partial(grouped_matmul, True)),
    Trial("messages", "edge_attention, 1M edges, dot, 8 x 16", edge_attention),
    Trial("messages", "neighbor_max, 1M edges x 128", neighbor_max),
    Trial("spline", "spline_conv, 30,000 edges, 32 to 64", spline_conv),
    Trial("spmm", "sum, 2.3M edges x 128", partial(product, "sum")),
    Trial("spmm", "max, 2.3M edges x 128", partial(product, "max")),
    Trial("spmm", "coo_coalesce, 2.3M edges", coalescing),
]
