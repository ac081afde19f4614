"""Voxel grids, graph coarsening and random walks. docs/operators/cluster.md gives their rules."""

from typing import Any

import torch
from torch import Tensor

from sureops.torch._devices import common_device
from sureops.torch._kernels import kernels
from sureops.torch._operator import define, dynamic_size
from sureops.torch._script import scriptable

__all__ = [
    "graclus_cluster",
    "graclus_cluster_csr",
    "grid_cluster",
    "random_walk",
    "random_walk_csr",
]

_CPU = torch.device("cpu")
_GRAPH = "str names, Tensor? row, Tensor? rowptr, Tensor col"
# Beyond this many steps, drawing their numbers in advance could not be interrupted, or refused.
_MOST_DRAWS = 1 << 28


def _grid_kernel(names: str, pos: Tensor, *grid: Tensor | None) -> Any:
    if not getattr(pos, "is_cpu", True):
        common_device(names, zip(("pos", "size", "start", "end"), (pos, *grid), strict=True))
    return kernels.grid_cluster(names, pos, *grid, True)


_grid = define(
    "_grid_cluster(str names, Tensor pos, Tensor size, Tensor? start, Tensor? end) -> Tensor",
    _grid_kernel,
    lambda names, pos, *grid: pos.new_empty(pos.shape[:1], dtype=torch.int64),
)


@scriptable
def grid_cluster(
    pos: Tensor, size: Tensor, start: Tensor | None = None, end: Tensor | None = None
) -> Tensor:
    """Return the number of each point's voxel, in a grid whose voxels measure `size`.

    The grid spans the points, unless `start` or `end` says otherwise.
    """
    voxels: Tensor = _grid("grid_cluster", pos, size, start, end)
    return voxels


def _permutation(length: int, beside: Tensor) -> Tensor:
    order = torch.randperm(length, device=_CPU)
    return order if beside.is_cpu else order.to(beside.device)


def _graclus_kernel(*args: Any) -> Any:
    call, col = args[:-1], args[3]
    nodes, edges = kernels.graclus_sizes(*call, True).tolist()
    edge_order = _permutation(edges, col) if edges else None
    return kernels.graclus(*call, _permutation(nodes, col), edge_order, True)


def _fake_graclus(names: str, row: Any, rowptr: Any, col: Tensor, *rest: Any) -> Tensor:
    nodes = rest[1] if rowptr is None else rowptr.numel() - 1
    return col.new_empty(dynamic_size() if nodes is None else nodes, dtype=torch.int64)


# How many numbers it draws depends on the data, so the kernel draws them.
_graclus = define(
    f"_graclus({_GRAPH}, Tensor? weight, SymInt? num_nodes, Tensor? unique) -> Tensor",
    _graclus_kernel,
    _fake_graclus,
    anywhere=("unique",),
)


def _match(*args: Any) -> Tensor:
    # A random input keeps a compiler from merging two calls that look alike.
    unique = torch.rand(0, device=_CPU) if torch.compiler.is_compiling() else None
    labels: Tensor = _graclus(*args, unique)
    return labels


@scriptable
def graclus_cluster(
    row: Tensor, col: Tensor, weight: Tensor | None = None, num_nodes: int | None = None
) -> Tensor:
    """Pair each node, in random order, with a free neighbour; with `weight`, the heaviest.

    Both get the smaller of their numbers as their label.
    """
    return _match("graclus_cluster", row, None, col, weight, num_nodes)


@scriptable
def graclus_cluster_csr(rowptr: Tensor, col: Tensor, weight: Tensor | None = None) -> Tensor:
    """The same as graclus_cluster for a graph in CSR form, whose edges are not shuffled."""
    return match_csr("graclus_cluster_csr", rowptr, col, weight)


def match_csr(names: str, rowptr: Tensor, col: Tensor, weight: Tensor | None) -> Tensor:
    return _match(f"{names} row=rowptr", None, rowptr, col, weight, None)


def _walk_kernel(*args: Any) -> list[Tensor]:
    *call, seed, with_edges = args
    nodes, edges = kernels.random_walk(*call, 0 if seed is None else int(seed), True, with_edges)
    return [nodes, edges] if with_edges else [nodes]


def _fake_walk(*args: Any) -> list[Tensor]:
    start, length, with_edges = args[4], args[5], args[-1]
    nodes = start.new_empty(start.numel(), length + 1, dtype=torch.int64)
    return [nodes, nodes.new_empty(start.numel(), length)] if with_edges else [nodes]


_walk = define(
    f"_random_walk({_GRAPH}, Tensor start, SymInt walk_length, float p, float q, bool sort, "
    "SymInt? num_nodes, Tensor? draws, Tensor? seed, bool with_edges) -> Tensor[]",
    _walk_kernel,
    _fake_walk,
    anywhere=("seed",),
)


def _randomness(start: Any, length: Any, p: float, q: float) -> tuple[Tensor | None, Tensor | None]:
    """Return a number for each step of uniform walks, as torch_cluster draws them, or a seed."""
    try:
        if p == 1 and q == 1 and length >= 0 and start.numel() * length <= _MOST_DRAWS:
            draws = torch.rand(start.numel(), length, dtype=torch.float32, device=_CPU)
            return draws if start.is_cpu else draws.to(start.device), None
    except (TypeError, ValueError, AttributeError, RuntimeError):
        pass  # The operator will say what is wrong.
    return None, torch.randint(1 << 62, (), device=_CPU)


@scriptable
def random_walk(
    row: Tensor,
    col: Tensor,
    start: Tensor,
    walk_length: int,
    p: float = 1.0,
    q: float = 1.0,
    coalesced: bool = True,
    num_nodes: int | None = None,
    return_edge_indices: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Return the nodes of a walk from each of `start`, biased by `p` and `q` as in node2vec.

    `coalesced` sorts the edges first; without it they must be sorted by `row`. Edge indices are
    positions among the sorted edges, and -1 where a walk stays put.
    """
    walks = start, walk_length, p, q
    graph = "random_walk sort=coalesced", row, None, col
    result: list[Tensor] = _walk(
        *graph, *walks, coalesced, num_nodes, *_randomness(*walks), bool(return_edge_indices)
    )
    return (result[0], result[1]) if return_edge_indices else result[0]


@scriptable
def random_walk_csr(
    rowptr: Tensor,
    col: Tensor,
    start: Tensor,
    walk_length: int,
    p: float = 1.0,
    q: float = 1.0,
    return_edge_indices: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """The same as random_walk for a graph in CSR form, which spares each call the sorting."""
    walks = start, walk_length, p, q
    result = walk_csr("random_walk_csr", rowptr, col, walks, bool(return_edge_indices))
    return (result[0], result[1]) if return_edge_indices else result[0]


def walk_csr(
    names: str, rowptr: Tensor, col: Tensor, walks: tuple[Tensor, int, float, float], edges: bool
) -> list[Tensor]:
    """Return the nodes and, if asked, the edges. `walks` is (start, walk_length, p, q)."""
    graph = f"{names} row=rowptr", None, rowptr, col
    result: list[Tensor] = _walk(*graph, *walks, False, None, *_randomness(*walks), edges)
    return result
