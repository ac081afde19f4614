"""Sparse products and structure, beside PyTorch's sparse tensors and torch_sparse."""

import functools
import warnings
from functools import partial
from typing import Any

import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import Contest, Workload, close, peer, timed

# The size of ogbn-arxiv as an undirected graph.
NODES, EDGES = 170_000, 2_300_000
warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")


@functools.lru_cache(maxsize=2)
def _edges_on_cpu(nodes: int, edges: int) -> tuple[Tensor, Tensor]:
    options: dict[str, Any] = {"generator": torch.Generator().manual_seed(0), "device": "cpu"}
    ranks = (torch.rand(2, edges, **options) ** 2.2 * nodes).long()
    row, col = torch.randperm(nodes, **options)[ranks]
    return row, col


def skewed_edges(nodes: int = NODES, edges: int = EDGES) -> tuple[Tensor, Tensor]:
    """Return unsorted edges, whose degrees at both ends follow a power law."""
    row, col = (x.to(torch.empty(0).device) for x in _edges_on_cpu(nodes, edges))
    return row, col


def skewed_matrix(nodes: int = NODES, edges: int = EDGES) -> tuple[Tensor, Tensor, Tensor]:
    row, col, _ = ops.coo_coalesce(*skewed_edges(nodes, edges))
    return ops.ind2ptr(row, nodes), col, torch.rand(len(col))


def product(channels: int, reduce: str = "sum", *, backward: bool = False) -> Contest:
    rowptr, col, value = skewed_matrix()
    mat = torch.randn(NODES, channels)
    colptr, _, order = ops.csr_transpose(rowptr, col, NODES)
    csr = torch.sparse_csr_tensor(rowptr, col, value, (NODES, NODES))
    calls: dict[str, Any] = {
        "sureops": partial(ops.spmm, rowptr, col, value, reduce=reduce, colptr=colptr, order=order)
    }
    if reduce == "sum":
        calls["torch.sparse.mm"] = partial(torch.sparse.mm, csr)
    if mat.is_cpu:
        name = "amax" if reduce == "max" else reduce
        calls["torch.sparse.mm with reduce"] = lambda x: torch.sparse.mm(csr, x, name)
    if torch_sparse := peer("torch_sparse"):
        matrix = torch_sparse.SparseTensor(None, rowptr, col, value, (NODES, NODES), True)
        calls["torch_sparse"] = partial(matrix.matmul, reduce=reduce)
    bound = {name: timed(backward, f, mat) for name, f in calls.items()}
    return Contest(bound.pop("sureops"), dict(bound))


def heads(count: int, channels: int) -> Contest:
    rowptr, col, _ = skewed_matrix()
    row = ops.ptr2ind(rowptr, len(col))

    def by_heads(value: Tensor, mat: Tensor) -> Tensor:
        matrices = (
            torch.sparse_csr_tensor(rowptr, col, x, (NODES, NODES)) for x in value.t().contiguous()
        )
        return torch.stack([a @ mat[:, h] for h, a in enumerate(matrices)], 1)

    def by_edges(value: Tensor, mat: Tensor) -> Tensor:
        return torch.zeros_like(mat).index_add_(0, row, mat[col] * value[..., None])

    inputs = torch.rand(len(col), count), torch.randn(NODES, count, channels)
    return Contest(
        partial(ops.spmm, rowptr, col, *inputs),
        {
            "a product for each head": partial(by_heads, *inputs),
            "index_add_": partial(by_edges, *inputs),
        },
    )


def sampled(channels: int) -> Contest:
    rowptr, col, value = skewed_matrix()
    a, b = torch.randn(2, NODES, channels)
    csr = torch.sparse_csr_tensor(rowptr, col, value, (NODES, NODES))
    return Contest(
        partial(ops.sddmm, rowptr, col, a, b),
        {"sampled_addmm": lambda: torch.sparse.sampled_addmm(csr, a, b.t(), beta=0).values()},
    )


def square(nodes: int, edges: int) -> Contest:
    matrix = skewed_matrix(nodes, edges)
    csr = torch.sparse_csr_tensor(*matrix, (nodes, nodes))
    coo = csr.to_sparse_coo()

    def compare(ours: Any, theirs: Tensor) -> None:
        # The product of CSR tensors leaves its columns unsorted, yet claims to be coalesced.
        theirs = theirs.to_sparse_coo()
        theirs = torch.sparse_coo_tensor(theirs.indices(), theirs.values()).coalesce()
        close(ours[1:], (theirs.indices()[1], theirs.values()))

    return Contest(
        partial(ops.spspmm, *matrix, *matrix),
        {
            "CSR tensors, unsorted": lambda: csr @ csr,
            "COO tensors": partial(torch.sparse.mm, coo, coo),
        },
        compare,
    )


def conversion() -> Contest:
    row, col = skewed_edges()

    def by_sort() -> tuple[Tensor, ...]:
        order = row.argsort(stable=True)
        counts = torch.bincount(row, minlength=NODES)
        return torch.cat([row.new_zeros(1), counts.cumsum(0)]), col[order], order

    return Contest(partial(ops.coo_to_csr, row, col, NODES), {"argsort": by_sort})


def coalescing() -> Contest:
    row, col = skewed_edges()
    index, value = torch.stack([row, col]), torch.rand(EDGES)

    def ours() -> tuple[Tensor, ...]:
        out_row, out_col, slots = ops.coo_coalesce(row, col, NODES, NODES)
        return torch.stack([out_row, out_col]), ops.scatter_sum(value, slots, dim_size=len(out_row))

    def by_tensor() -> tuple[Tensor, ...]:
        merged = torch.sparse_coo_tensor(index, value, (NODES, NODES)).coalesce()
        return merged.indices(), merged.values()

    torch_sparse = peer("torch_sparse")
    old = torch_sparse and partial(torch_sparse.coalesce, index, value, NODES, NODES)
    return Contest(ours, {"COO tensors": by_tensor, "torch_sparse": old})


WORKLOADS = [
    Workload("spmm, 2.3M edges x 128", partial(product, 128), 2),
    Workload("spmm mean, with backward", partial(product, 128, "mean", backward=True), 2.5),
    Workload("spmm max, with backward", partial(product, 128, "max", backward=True), 5),
    Workload("spmm, 2.3M edges x 1", partial(product, 1)),
    Workload("spmm, 2.3M edges x 16", partial(product, 16)),
    Workload("spmm, 2.3M edges x 100", partial(product, 100)),
    Workload("spmm, 8 heads of 16", partial(heads, 8, 16)),
    Workload("sddmm, 2.3M edges x 128", partial(sampled, 128)),
    Workload("spspmm, 20,000 nodes, 120,000 edges", partial(square, 20_000, 120_000)),
    Workload("coo_to_csr, 2.3M edges", conversion),
    Workload("coo_coalesce, 2.3M edges", coalescing),
]
