"""Voxel grids, graph coarsening and random walks. docs/operators/cluster.md gives their rules."""

from typing import Any

from numpy.typing import ArrayLike

from sureops.numpy._kernels import Array, kernels
from sureops.numpy._random import Seed, generator

__all__ = [
    "graclus_cluster",
    "graclus_cluster_csr",
    "grid_cluster",
    "random_walk",
    "random_walk_csr",
]


def grid_cluster(
    pos: ArrayLike, size: ArrayLike, start: ArrayLike | None = None, end: ArrayLike | None = None
) -> Array:
    """Return the number of each point's voxel, in a grid whose voxels measure `size`.

    The grid spans the points, unless `start` or `end` says otherwise.
    """
    voxels: Array = kernels.grid_cluster("grid_cluster", pos, size, start, end, True)
    return voxels


def _match(rng: Seed, names: str, *graph: Any) -> Array:
    random = generator(names, rng)
    nodes, edges = kernels.graclus_sizes(names, *graph, True)
    orders = random.permutation(nodes), random.permutation(edges) if edges else None
    labels: Array = kernels.graclus(names, *graph, *orders, True)
    return labels


def graclus_cluster(
    row: ArrayLike,
    col: ArrayLike,
    weight: ArrayLike | None = None,
    num_nodes: int | None = None,
    *,
    rng: Seed = None,
) -> Array:
    """Pair each node, in random order, with a free neighbour; with `weight`, the heaviest.

    Both get the smaller of their numbers as their label. `rng` is a seed or a Generator.
    """
    return _match(rng, "graclus_cluster", row, None, col, weight, num_nodes)


def graclus_cluster_csr(
    rowptr: ArrayLike, col: ArrayLike, weight: ArrayLike | None = None, *, rng: Seed = None
) -> Array:
    """The same as graclus_cluster for a graph in CSR form, whose edges are not shuffled."""
    return _match(rng, "graclus_cluster_csr row=rowptr", None, rowptr, col, weight, None)


def _walk(rng: Seed, with_edges: bool, names: str, *call: Any) -> Array | tuple[Array, Array]:
    seed = generator(names, rng).integers(1 << 62)
    result: tuple[Array, Array] = kernels.random_walk(
        names, *call, None, seed, True, bool(with_edges)
    )
    return result if with_edges else result[0]


def random_walk(
    row: ArrayLike,
    col: ArrayLike,
    start: ArrayLike,
    walk_length: int,
    p: float = 1.0,
    q: float = 1.0,
    coalesced: bool = True,
    num_nodes: int | None = None,
    return_edge_indices: bool = False,
    *,
    rng: Seed = None,
) -> Array | tuple[Array, Array]:
    """Return the nodes of a walk from each of `start`, biased by `p` and `q` as in node2vec.

    `coalesced` sorts the edges first; without it they must be sorted by `row`. Edge indices are
    positions among the sorted edges, and -1 where a walk stays put. `rng` is a seed or a Generator.
    """
    call = row, None, col, start, walk_length, p, q, coalesced, num_nodes
    return _walk(rng, return_edge_indices, "random_walk sort=coalesced", *call)


def random_walk_csr(
    rowptr: ArrayLike,
    col: ArrayLike,
    start: ArrayLike,
    walk_length: int,
    p: float = 1.0,
    q: float = 1.0,
    return_edge_indices: bool = False,
    *,
    rng: Seed = None,
) -> Array | tuple[Array, Array]:
    """The same as random_walk for a graph in CSR form, which spares each call the sorting."""
    call = None, rowptr, col, start, walk_length, p, q, False, None
    return _walk(rng, return_edge_indices, "random_walk_csr row=rowptr", *call)
