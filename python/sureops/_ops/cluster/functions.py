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
    names: str, rng: Seed, start: Any, length: int, p: float, q: float, edges: bool, graph: Any
) -> Any:
    row, rowptr, col, sort, num_nodes = graph
    random = Random(names, rng)
    draws = operators.draws_for_steps(random, start, length, p, q) if is_tensor(start) else None
    seed = random.seed() if draws is None else None
    results = operators.random_walk(
        names,
        row,
        rowptr,
        col,
        start,
        length,
        p,
        q,
        sort,
        num_nodes,
        draws,
        seed,
        edges=bool(edges),
    )
    return results if edges else results[0]


def walk_csr(
    names: str,
    rng: Seed,
    rowptr: Any,
    col: Any,
    start: Any,
    length: int,
    p: float,
    q: float,
    edges: bool,
) -> Any:
    return walk(names, rng, start, length, p, q, edges, (None, rowptr, col, False, None))


def sample(names: str, rng: Seed, start: Any, rowptr: Any, count: int, fraction: float) -> Any:
    seed = Random(names, rng).seed()
    return operators.neighbor_sampler(names, start, rowptr, count, fraction, seed)


@public
def grid_cluster(
    pos: Array, size: Array, start: Array | None = None, end: Array | None = None
) -> Array:
    """Return the number of each point's voxel in a regular grid.

    Along each axis, a point is in cell `c = trunc((pos - start) / size)` of
    `n = trunc((end - start) / size) + 1`. The first axis counts fastest:

        voxel = c[0] + n[0] * (c[1] + n[1] * (c[2] + ...))

    Points outside given bounds follow the same formula, so they may get negative or shared numbers.

    Parameters
    ----------
    pos : Tensor or ndarray
        The points, of shape (N, D), finite. Further axes are flattened into coordinates.
    size : Tensor or ndarray
        The sides of a voxel, of shape (D,), positive.
    start : Tensor or ndarray, optional
        The grid's lower corner, of shape (D,). By default, the least coordinates.
    end : Tensor or ndarray, optional
        Its upper corner, of shape (D,). By default, the greatest coordinates.

    Returns
    -------
    voxel : Tensor or ndarray
        int64, of shape (N,).

    Raises
    ------
    InputError
        If a coordinate is not finite, a size is not positive, the shapes disagree, or the grid is
        too large for int64.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import grid_cluster
    >>> pos = torch.tensor([[0.0, 0], [11, 9], [2, 8]])
    >>> grid_cluster(pos, torch.tensor([5.0, 5])).tolist()
    [0, 5, 3]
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
    """Pair neighbouring nodes greedily, to coarsen a graph as Graclus does.

    Nodes take turns in random order. An unmatched one takes a random unmatched neighbour or, with
    `weight`, the heaviest. Self-loops are skipped. Edges are directed, so an undirected graph lists
    each both ways.

    Parameters
    ----------
    row : Tensor or ndarray
        The node that each edge leaves: int32 or int64, of shape (E,).
    col : Tensor or ndarray
        The node that each edge leads to, of shape (E,).
    weight : Tensor or ndarray, optional
        The weight of each edge, of shape (E,). An edge of negative weight is never taken.
    num_nodes : int, optional
        The number of nodes. By default, the greatest one named + 1.
    rng : int or Generator, optional
        A seed or a generator. Without it, tensors draw from PyTorch's global generator, and arrays
        from a fresh one.

    Returns
    -------
    labels : Tensor or ndarray
        int64, of shape (nodes,): the smaller number of each node's pair, or its own if it is left
        alone.

    Raises
    ------
    InputError
        If a node is negative or not below `num_nodes`, or the lengths disagree.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import graclus_cluster
    >>> row, col = torch.tensor([[0, 1, 2, 3], [1, 0, 3, 2]])
    >>> graclus_cluster(row, col, num_nodes=5).tolist()
    [0, 0, 2, 2, 4]
    """
    return match("graclus_cluster", rng, row=row, col=col, weight=weight, num_nodes=num_nodes)


@public
def graclus_cluster_csr(
    rowptr: Array, col: Array, weight: Array | None = None, *, rng: Seed = None
) -> Array:
    """Pair neighbouring nodes greedily, in a graph in compressed sparse row (CSR) form.

    This is `graclus_cluster`, except that without `weight` a node takes the first unmatched
    neighbour listed.

    Parameters
    ----------
    rowptr : Tensor or ndarray
        Offsets from 0 to E, of shape (nodes + 1,): node v has edges to
        `col[rowptr[v]:rowptr[v + 1]]`.
    col : Tensor or ndarray
        The node that each edge leads to, of shape (E,).
    weight : Tensor or ndarray, optional
        The weight of each edge, of shape (E,). An edge of negative weight is never taken.
    rng : int or Generator, optional
        A seed or a generator. Without it, tensors draw from PyTorch's global generator, and arrays
        from a fresh one.

    Returns
    -------
    labels : Tensor or ndarray
        int64, of shape (nodes,): the smaller number of each node's pair, or its own if it is left
        alone.

    Raises
    ------
    InputError
        If `rowptr` does not rise from 0 to E, `col` names no node, or the lengths disagree.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import graclus_cluster_csr
    >>> graclus_cluster_csr(torch.tensor([0, 1, 2, 2]), torch.tensor([1, 0])).tolist()
    [0, 0, 2]
    """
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
    """Walk a graph at random from each start node, with the bias of node2vec.

    The first step is uniform. After a step t -> v, an edge v -> x has the weight `1 / p` if x is t,
    1 if the edge x -> t exists, and otherwise `1 / q`. A node without edges stays put.

    Parameters
    ----------
    row : Tensor or ndarray
        The node that each edge leaves: int32 or int64, of shape (E,).
    col : Tensor or ndarray
        The node that each edge leads to, of shape (E,).
    start : Tensor or ndarray
        The node where each walk starts, of shape (S,).
    walk_length : int
        The steps in each walk.
    p : float, default 1.0
        The return parameter, positive. A high value makes stepping back rare.
    q : float, default 1.0
        The in-out parameter, positive. A high value keeps a walk near where it was.
    coalesced : bool, default True
        Whether to sort the edges by (row, col) first. If not, `row` must be sorted already.
    num_nodes : int, optional
        The number of nodes. By default, the greatest one named + 1.
    return_edge_indices : bool, default False
        Whether to return the edges taken too.
    rng : int or Generator, optional
        A seed or a generator. Without it, tensors draw from PyTorch's global generator, and arrays
        from a fresh one.

    Returns
    -------
    nodes : Tensor or ndarray
        int64, of shape (S, walk_length + 1). Column 0 is `start`.
    edges : Tensor or ndarray
        Only with `return_edge_indices`: int64, of shape (S, walk_length). Each step's position
        among the sorted edges, or -1 for staying put.

    Raises
    ------
    InputError
        If a node is negative or not below `num_nodes`, `walk_length` is negative, `p` or `q` is not
        positive, or `row` is unsorted without `coalesced`.

    See Also
    --------
    random_walk_csr : Spares each call the sorting.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import random_walk
    >>> row, col = torch.tensor([[0, 1, 2], [1, 2, 0]])  # A cycle.
    >>> random_walk(row, col, torch.tensor([0, 2]), walk_length=3).tolist()
    [[0, 1, 2, 0], [2, 0, 1, 2]]
    """
    graph = row, None, col, coalesced, num_nodes
    names = "random_walk sort=coalesced"
    return walk(names, rng, start, walk_length, p, q, return_edge_indices, graph)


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
    """Walk a graph in compressed sparse row (CSR) form at random, from each start node.

    The steps are those of `random_walk`. If the graph is far larger than the walks, only the
    entries that they follow are checked, so a call costs no pass over the graph.

    Parameters
    ----------
    rowptr : Tensor or ndarray
        Offsets from 0 to E, of shape (nodes + 1,): node v has edges to
        `col[rowptr[v]:rowptr[v + 1]]`.
    col : Tensor or ndarray
        The node that each edge leads to, of shape (E,).
    start : Tensor or ndarray
        The node where each walk starts, of shape (S,).
    walk_length : int
        The steps in each walk.
    p : float, default 1.0
        The return parameter, positive. A high value makes stepping back rare.
    q : float, default 1.0
        The in-out parameter, positive. A high value keeps a walk near where it was.
    return_edge_indices : bool, default False
        Whether to return the edges taken too.
    rng : int or Generator, optional
        A seed or a generator. Without it, tensors draw from PyTorch's global generator, and arrays
        from a fresh one.

    Returns
    -------
    nodes : Tensor or ndarray
        int64, of shape (S, walk_length + 1). Column 0 is `start`.
    edges : Tensor or ndarray
        Only with `return_edge_indices`: int64, of shape (S, walk_length). Each step's position in
        `col`, or -1 for staying put.

    Raises
    ------
    InputError
        If `rowptr` does not rise from 0 to E, `col` or `start` names no node, `walk_length` is
        negative, or `p` or `q` is not positive.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import random_walk_csr
    >>> rowptr, col = torch.tensor([0, 1, 2, 2]), torch.tensor([1, 2])  # 0 -> 1 -> 2.
    >>> nodes, edges = random_walk_csr(rowptr, col, torch.tensor([0]), 3, return_edge_indices=True)
    >>> nodes.tolist(), edges.tolist()
    ([[0, 1, 2, 2]], [[0, 1, -1]])
    """
    names = "random_walk_csr row=rowptr"
    return walk_csr(names, rng, rowptr, col, start, walk_length, p, q, return_edge_indices)


@public
def neighbor_sampler(start: Array, rowptr: Array, size: float, *, rng: Seed = None) -> Array:
    """Draw some of each start node's edges at random, without replacement.

    Node `v` has the edges from `rowptr[v]` up to `rowptr[v + 1]`. If there are `d` of them, it
    gives `ceil(size * d)` when `size <= 1`, and otherwise `min(int(size), d)`. Every choice and
    order is equally likely. The call runs on the CPU, and its result does not depend on the number
    of threads.

    Parameters
    ----------
    start : Tensor or ndarray
        The nodes to sample from, of shape (S,), int32 or int64. A repeated node is sampled anew.
    rowptr : Tensor or ndarray
        The offsets of a graph in CSR form, of shape (N + 1,), int32 or int64.
    size : float
        Positive. Up to 1, the share of each node's edges to keep, so 1 keeps all. Above 1, their
        number.
    rng : int or Generator, optional
        A seed or generator. By default tensors follow `torch.manual_seed`.

    Returns
    -------
    edges : Tensor or ndarray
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
