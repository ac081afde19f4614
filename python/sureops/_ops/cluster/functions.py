"""Voxel grids, graph coarsening, walks and sampling. See docs/operators/cluster.md."""

from typing import Any

from sureops._errors import refusal

from ..backend import Array, Random, Seed, is_eager, is_tensor, public
from . import operators
from .matching import match_in_random_order

__all__ = [
    "graclus_cluster",
    "graclus_cluster_csr",
    "grid_cluster",
    "neighbor_sampler",
    "random_walk",
    "random_walk_csr",
]

ALL_EDGES = (1 << 63) - 1


def match(names: str, rng: Seed, **graph: Any) -> Any:
    if is_eager(graph.values()):
        return match_in_random_order(names, rng, **graph)
    return operators.traced_graclus(names, rng, **graph)


def walk(
    names: str, rng: Seed, start: Any, length: int, p: float, q: float, edges: bool, **graph: Any
) -> Any:
    random = Random(names, rng)
    draws = operators.draws_for_steps(random, start, length, p, q) if is_tensor(start) else None
    seed = random.seed() if draws is None else None
    results = operators.random_walk(
        names,
        **graph,
        start=start,
        walk_length=length,
        p=p,
        q=q,
        draws=draws,
        seed=seed,
        edges=bool(edges),
    )
    return results if edges else results[0]


def sample(names: str, rng: Seed, start: Any, rowptr: Any, count: int, fraction: float) -> Any:
    seed = Random(names, rng).seed()
    return operators.neighbor_sampler(names, start, rowptr, count, fraction, seed)


@public
def grid_cluster(
    pos: Array, size: Array, start: Array | None = None, end: Array | None = None
) -> Array:
    """Return the number of each point's voxel, in a grid whose voxels measure `size`.

    The grid spans the points, unless `start` or `end` says otherwise.
    """
    return operators.grid_cluster("grid_cluster", pos, size, start, end)


@public
def graclus_cluster(
    row: Array,
    col: Array,
    weight: Array | None = None,
    num_nodes: int | None = None,
    *,
    rng: Seed = None,
) -> Array:
    """Pair each node, in random order, with a free neighbour; with `weight`, the heaviest.

    Both get the smaller of their numbers as their label. `rng` is a seed or a Generator.
    """
    return match("graclus_cluster", rng, row=row, col=col, weight=weight, num_nodes=num_nodes)


@public
def graclus_cluster_csr(
    rowptr: Array, col: Array, weight: Array | None = None, *, rng: Seed = None
) -> Array:
    """The same as graclus_cluster for a graph in CSR form, whose edges are not shuffled."""
    return match("graclus_cluster_csr row=rowptr", rng, rowptr=rowptr, col=col, weight=weight)


@public
def random_walk(
    row: Array,
    col: Array,
    start: Array,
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
    graph = {"row": row, "col": col, "sort": coalesced, "num_nodes": num_nodes}
    names = "random_walk sort=coalesced"
    return walk(names, rng, start, walk_length, p, q, return_edge_indices, **graph)


@public
def random_walk_csr(
    rowptr: Array,
    col: Array,
    start: Array,
    walk_length: int,
    p: float = 1.0,
    q: float = 1.0,
    return_edge_indices: bool = False,
    *,
    rng: Seed = None,
) -> Array | tuple[Array, Array]:
    """The same as random_walk for a graph in CSR form, which spares each call the sorting."""
    names = "random_walk_csr row=rowptr"
    return walk(names, rng, start, walk_length, p, q, return_edge_indices, rowptr=rowptr, col=col)


@public
def neighbor_sampler(start: Array, rowptr: Array, size: float, *, rng: Seed = None) -> Array:
    """Draw some of each start node's edges at random, without replacement.

    Node `v` has the edges from `rowptr[v]` up to `rowptr[v + 1]`. If there are `d` of them, it
    gives `ceil(size * d)` when `size <= 1`, and otherwise `min(int(size), d)`. Every choice and
    order is equally likely. The call runs on the CPU, and its result does not depend on the number
    of threads.

    Parameters
    ----------
    start : Array
        Shape (S,), int32 or int64. The nodes to sample from. A repeated node is sampled anew.
    rowptr : Array
        Shape (N + 1,), int32 or int64. The offsets of a graph in CSR form.
    size : float
        Positive. Up to 1, the share of each node's edges to keep, so 1 keeps all. Above 1, their
        number.
    rng : int or Generator, optional
        A seed or generator. By default tensors follow `torch.manual_seed`.

    Returns
    -------
    Array
        1-D, int64, on the device of `start`. Positions of edges, for each start node in turn.
        `col[result]` gives the neighbours.

    Raises
    ------
    InputError
        If a node lies outside [0, N), its offsets are negative or decrease, or `size` is not
        positive. Offsets of other nodes are not read.

    Examples
    --------
    >>> import numpy as np
    >>> import sureops
    >>> start, rowptr = np.array([1, 0]), np.array([0, 1, 6])
    >>> edges = sureops.neighbor_sampler(start, rowptr, 3, rng=0)
    >>> np.searchsorted(rowptr, edges, side="right") - 1  # The node of each edge.
    array([1, 1, 1, 0])
    """
    names = "neighbor_sampler fraction=size"
    if not isinstance(size, (int, float)):
        try:
            size = size.__float__()
        except (AttributeError, TypeError, ValueError, RuntimeError):
            raise refusal(names, f"{{fraction}} is {size!r:.60}; expected a number") from None
    if size > 1:
        return sample(names, rng, start, rowptr, int(min(size, ALL_EDGES)), 1.0)
    return sample(names, rng, start, rowptr, ALL_EDGES, size)
