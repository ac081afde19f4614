"""Sampling subgraphs around seed nodes. See docs/operators/graph_sampling.md."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..backend import Array, Random, Seed, public
from . import hetero, operators

__all__ = [
    "ego_sample",
    "hetero_neighbor_sample",
    "hgt_sample",
    "induced_subgraph",
    "neighbor_sample",
    "relabel",
    "sample_adj",
]

EdgeType = tuple[str, str, str]


@public
def neighbor_sample(
    rowptr: Array,
    col: Array,
    seeds: Array,
    num_neighbors: Sequence[int],
    node_time: Array | None = None,
    edge_time: Array | None = None,
    seed_time: Array | None = None,
    edge_weight: Array | None = None,
    replace: bool = False,
    induced: bool = False,
    disjoint: bool = False,
    temporal_strategy: str = "uniform",
    *,
    rng: Seed = None,
) -> tuple[Array, Array, Array, Array, Array, Array]:
    """Sample a subgraph around seed nodes, hop by hop, as GraphSAGE does.

    In hop h, each node that the hop before added draws `num_neighbors[h]` of its edges, and their
    ends join the subgraph. Nodes get local numbers as they are first met, starting with the seeds.
    The call runs on the CPU. It reads only what it samples, so the graph may be memory-mapped.

    Parameters
    ----------
    rowptr : Tensor or ndarray
        Offsets from 0 to E, of shape (N + 1,), int32 or int64: node v has edges to
        `col[rowptr[v]:rowptr[v + 1]]`.
    col : Tensor or ndarray
        The node that each edge leads to, of shape (E,).
    seeds : Tensor or ndarray
        The nodes to start from, of shape (S,). A repeated one keeps each of its places, and edges
        lead to the first.
    num_neighbors : sequence of int
        The edges that a node draws in each hop. -1 takes all, in stored order. So does a count of
        at least the degree, without `replace`.
    node_time : Tensor or ndarray, optional
        Integers, of shape (N,). Only edges to nodes that are no later than their seed count. It
        needs `disjoint`.
    edge_time : Tensor or ndarray, optional
        The same for edges, of shape (E,). It needs `seed_time`, and excludes `node_time`.
    seed_time : Tensor or ndarray, optional
        The time of each seed, of shape (S,). By default, its `node_time`.
    edge_weight : Tensor or ndarray, optional
        Of shape (E,), finite and at least 0. Each draw is in proportion to the weights left. Edges
        of weight 0 are drawn only when no others are left.
    replace : bool, default False
        Whether a node may draw an edge again.
    induced : bool, default False
        Whether to return all edges between the sampled nodes, whatever their times, instead of
        those drawn.
    disjoint : bool, default False
        Whether each seed gets a subgraph of its own.
    temporal_strategy : str, default "uniform"
        "uniform" draws among the edges that count, and "last" takes the latest. Both need each
        node's edges sorted by time. "unsorted" is "uniform" for any order, without weights.
    rng : int or Generator, optional
        A seed or a generator. By default tensors follow `torch.manual_seed`.

    Returns
    -------
    row, col : Tensor or ndarray
        The local numbers of the nodes that each sampled edge leaves and reaches. Like all the
        results, they are int64.
    nodes : Tensor or ndarray
        The node of each local number. With `disjoint`, of shape (n, 2): the position of its seed,
        and the node.
    edges : Tensor or ndarray
        The position of each sampled edge in the graph's `col`.
    node_counts : Tensor or ndarray
        Of shape (hops + 1,): the number of seeds, then of the nodes that each hop added.
    edge_counts : Tensor or ndarray
        Of shape (hops,): the number of edges that each hop drew.

    Raises
    ------
    InputError
        If a seed names no node, the shapes disagree, or the call reads a bad offset, node or
        weight, or times that are out of order.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import neighbor_sample
    >>> rowptr, col = torch.tensor([0, 2, 4, 5, 6]), torch.tensor([1, 2, 0, 3, 0, 1])
    >>> row, col, nodes, *_ = neighbor_sample(rowptr, col, torch.tensor([3]), [-1, 2])
    >>> nodes.tolist(), row.tolist(), col.tolist()
    ([3, 1, 0], [0, 1, 1], [1, 2, 0])
    """
    return operators.neighbor_sample(
        *("neighbor_sample", rowptr, col, seeds, num_neighbors),
        *(node_time, edge_time, seed_time, edge_weight),
        *(replace, induced, disjoint, temporal_strategy, Random("neighbor_sample", rng).seed()),
    )


# The next two are not @public, since no operator's schema can hold their dictionaries.
def hetero_neighbor_sample(
    rowptr: Mapping[EdgeType, Array],
    col: Mapping[EdgeType, Array],
    seeds: Mapping[str, Array],
    num_neighbors: Sequence[int] | Mapping[EdgeType, Sequence[int]],
    node_time: Mapping[str, Array] | None = None,
    edge_time: Mapping[EdgeType, Array] | None = None,
    seed_time: Mapping[str, Array] | None = None,
    edge_weight: Mapping[EdgeType, Array] | None = None,
    replace: bool = False,
    induced: bool = False,
    disjoint: bool = False,
    temporal_strategy: str = "uniform",
    *,
    rng: Seed = None,
) -> tuple[dict[Any, Array], ...]:
    """Sample a subgraph around seed nodes, in a graph with several types of node and edge.

    This is `neighbor_sample` with dictionaries. A type of node is a name, and a type of edge is
    `(source, name, target)`. Each type of node is numbered by itself. In a hop, the types of edge
    take turns in the order of `rowptr`.

    Parameters
    ----------
    rowptr : dict of Tensor or ndarray
        For each type of edge, offsets into its `col` for the nodes of its source type.
    col : dict of Tensor or ndarray
        For each type of edge, the nodes of its target type that the edges lead to.
    seeds : dict of Tensor or ndarray
        The nodes to start from, for some types of node.
    num_neighbors : sequence of int, or dict of them
        The edges that a node draws in each hop, for every type of edge or for each. -1 takes all.
    node_time : dict of Tensor or ndarray, optional
        Times for some types of node. Edges to the other types always count.
    edge_time : dict of Tensor or ndarray, optional
        Times for some types of edge, instead.
    seed_time : dict of Tensor or ndarray, optional
        The time of each seed. By default, its `node_time`.
    edge_weight : dict of Tensor or ndarray, optional
        Weights for some types of edge.
    replace : bool, default False
        Whether a node may draw an edge again.
    induced : bool, default False
        Whether to return all edges between the sampled nodes, instead of those drawn.
    disjoint : bool, default False
        Whether each seed gets a subgraph of its own. Their positions run on from one type to the
        next, in the order of `seeds`.
    temporal_strategy : str, default "uniform"
        "uniform", "last" or "unsorted", as in `neighbor_sample`.
    rng : int or Generator, optional
        A seed or a generator. By default tensors follow `torch.manual_seed`.

    Returns
    -------
    row, col, nodes, edges, node_counts, edge_counts : dict of Tensor or ndarray
        The results of `neighbor_sample`, for every type of node or of edge.

    Raises
    ------
    InputError
        As `neighbor_sample` does; also if a type of edge lacks an entry, times or weights are given
        for an unknown type, or two arguments disagree on how many nodes a type has.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import hetero_neighbor_sample
    >>> writes = ("author", "writes", "paper")
    >>> rowptr, col = {writes: torch.tensor([0, 1, 3])}, {writes: torch.tensor([4, 7, 5])}
    >>> nodes = hetero_neighbor_sample(rowptr, col, {"author": torch.tensor([1])}, [10])[2]
    >>> nodes
    {'author': tensor([1]), 'paper': tensor([7, 5])}
    """
    names = "hetero_neighbor_sample"
    ends = hetero.ends_of(names, rowptr)
    hetero.check_keys(names, ends, "rowptr has", edge_time=edge_time, edge_weight=edge_weight)
    types = hetero.node_types_of(names, ends, seeds)
    hetero.check_keys(
        names, types, "rowptr and seeds have", node_time=node_time, seed_time=seed_time
    )
    return hetero.sample_neighbors(
        *(names, rng, ends, rowptr, col, seeds, num_neighbors),
        node_time=node_time,
        edge_time=edge_time,
        seed_time=seed_time,
        edge_weight=edge_weight,
        replace=replace,
        induced=induced,
        disjoint=disjoint,
        temporal_strategy=temporal_strategy,
    )


def hgt_sample(
    rowptr: Mapping[EdgeType, Array],
    col: Mapping[EdgeType, Array],
    seeds: Mapping[str, Array],
    num_samples: Sequence[int] | Mapping[str, Sequence[int]],
    *,
    rng: Seed = None,
) -> tuple[dict[Any, Array], ...]:
    """Sample a fixed number of nodes of each type, as the Heterogeneous Graph Transformer does.

    For each type of edge, a node of the subgraph shares a budget of 1 equally among its neighbours,
    or among 50 random ones if it has more. Each hop then adds nodes of each type, drawn without
    replacement in proportion to the square of their budgets. The edges are all those between the
    sampled nodes, again among at most 50 random ones for a node and a type of edge.

    Parameters
    ----------
    rowptr : dict of Tensor or ndarray
        For each type of edge `(source, name, target)`, offsets into its `col` for the nodes of its
        source type.
    col : dict of Tensor or ndarray
        For each type of edge, the nodes of its target type that the edges lead to.
    seeds : dict of Tensor or ndarray
        The nodes to start from, for some types of node.
    num_samples : sequence of int, or dict of them
        The nodes that each hop adds, for every type of node or for each. -1 adds all that have a
        budget.
    rng : int or Generator, optional
        A seed or a generator. By default tensors follow `torch.manual_seed`.

    Returns
    -------
    row, col, nodes, edges : dict of Tensor or ndarray
        As from `hetero_neighbor_sample`.

    Raises
    ------
    InputError
        If a type lacks an entry, a seed names no node, or the call reads a bad offset or node.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import hgt_sample
    >>> writes = ("author", "writes", "paper")
    >>> rowptr, col = {writes: torch.tensor([0, 1, 4])}, {writes: torch.tensor([4, 7, 5, 4])}
    >>> nodes = hgt_sample(rowptr, col, {"author": torch.tensor([0, 1])}, [2])[2]
    >>> len(nodes["author"]), len(nodes["paper"])
    (2, 2)
    """
    ends = hetero.ends_of("hgt_sample", rowptr)
    return hetero.sample_by_budget("hgt_sample", rng, ends, rowptr, col, seeds, num_samples)


@public
def ego_sample(
    rowptr: Array,
    col: Array,
    seeds: Array,
    depth: int,
    num_neighbors: int,
    replace: bool = False,
    *,
    rng: Seed = None,
) -> tuple[Array, Array, Array, Array, Array, Array]:
    """Sample a small subgraph of its own around each seed, as ShaDow-GNN does.

    A subgraph has the nodes that `depth` hops of neighbour sampling reach from its seed, in
    ascending order, and all edges between them.

    Parameters
    ----------
    rowptr : Tensor or ndarray
        Offsets from 0 to E, of shape (N + 1,), int32 or int64: node v has edges to
        `col[rowptr[v]:rowptr[v + 1]]`.
    col : Tensor or ndarray
        The node that each edge leads to, of shape (E,).
    seeds : Tensor or ndarray
        The nodes to start from, of shape (S,).
    depth : int
        The number of hops.
    num_neighbors : int
        The edges that a node draws, if it has more. -1 takes all.
    replace : bool, default False
        Whether such a node may draw an edge again.
    rng : int or Generator, optional
        A seed or a generator. By default tensors follow `torch.manual_seed`.

    Returns
    -------
    rowptr, col : Tensor or ndarray
        All the subgraphs as one graph in CSR form, with local numbers. Like all the results, they
        are int64.
    nodes : Tensor or ndarray
        The node of each local number.
    edges : Tensor or ndarray
        The position of each edge in the graph's `col`.
    ptr : Tensor or ndarray
        Of shape (S + 1,): where each subgraph starts in `nodes`.
    roots : Tensor or ndarray
        Of shape (S,): the local number of each seed.

    Raises
    ------
    InputError
        If a seed names no node, a count is out of range, or the call reads a bad offset or node.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import ego_sample
    >>> rowptr, col = torch.tensor([0, 2, 4, 5, 6]), torch.tensor([1, 2, 0, 3, 0, 1])
    >>> _, _, nodes, _, ptr, roots = ego_sample(rowptr, col, torch.tensor([3, 0]), 1, 5)
    >>> nodes.tolist(), ptr.tolist(), roots.tolist()
    ([1, 3, 0, 1, 2], [0, 2, 5], [1, 2])
    """
    seed = Random("ego_sample", rng).seed()
    return operators.ego_sample(
        "ego_sample", rowptr, col, seeds, depth, num_neighbors, replace, seed
    )


@public
def sample_adj(
    rowptr: Array,
    col: Array,
    seeds: Array,
    num_neighbors: int,
    replace: bool = False,
    num_cols: int | None = None,
    *,
    rng: Seed = None,
) -> tuple[Array, Array, Array, Array]:
    """Sample one hop, as a sparse matrix with a row for each seed and a column for each node.

    The edges and local numbers are those of `neighbor_sample`, and each row is sorted by column.

    Parameters
    ----------
    rowptr : Tensor or ndarray
        Offsets from 0 to E, of shape (N + 1,), int32 or int64: node v has edges to
        `col[rowptr[v]:rowptr[v + 1]]`.
    col : Tensor or ndarray
        The node that each edge leads to, of shape (E,). These need not lie below N.
    seeds : Tensor or ndarray
        The rows to sample from, of shape (S,).
    num_neighbors : int
        The edges that each seed draws. -1 takes all.
    replace : bool, default False
        Whether a seed may draw an edge again.
    num_cols : int, optional
        What `col` must lie below. By default there is no limit.
    rng : int or Generator, optional
        A seed or a generator. By default tensors follow `torch.manual_seed`.

    Returns
    -------
    rowptr, col : Tensor or ndarray
        The matrix in CSR form, with local numbers. Like all the results, they are int64.
    nodes : Tensor or ndarray
        The node of each local number. The seeds come first.
    edges : Tensor or ndarray
        The position of each entry in the graph's `col`.

    Raises
    ------
    InputError
        If a seed names no row, the count is below -1, or the call reads a bad offset or node.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import sample_adj
    >>> rowptr, col = torch.tensor([0, 2, 4, 5, 6]), torch.tensor([1, 2, 0, 3, 0, 1])
    >>> [part.tolist() for part in sample_adj(rowptr, col, torch.tensor([3, 1]), -1)]
    [[0, 1, 3], [1, 0, 2], [3, 1, 0], [5, 3, 2]]
    """
    seed = Random("sample_adj", rng).seed()
    return operators.sample_adj(
        "sample_adj", rowptr, col, seeds, num_neighbors, replace, num_cols, True, seed
    )


@public
def induced_subgraph(rowptr: Array, col: Array, nodes: Array) -> tuple[Array, Array, Array]:
    """Return all edges between some nodes, as GraphSAINT does after it has sampled them.

    `nodes[i]` gets the local number i. The call reads only the edges that leave these nodes.

    Parameters
    ----------
    rowptr : Tensor or ndarray
        Offsets from 0 to E, of shape (N + 1,), int32 or int64: node v has edges to
        `col[rowptr[v]:rowptr[v + 1]]`.
    col : Tensor or ndarray
        The node that each edge leads to, of shape (E,).
    nodes : Tensor or ndarray
        The nodes to keep, of shape (n,). A repeated one has a row for each of its places, and edges
        lead to the first.

    Returns
    -------
    rowptr, col : Tensor or ndarray
        The subgraph in CSR form, int64, with local numbers. A row keeps its edges' order.
    edges : Tensor or ndarray
        The position of each edge in the graph's `col`, int64.

    Raises
    ------
    InputError
        If `nodes` names no node, or the call reads a bad offset or node.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import induced_subgraph
    >>> rowptr, col = torch.tensor([0, 2, 4, 5, 6]), torch.tensor([1, 2, 0, 3, 0, 1])
    >>> [part.tolist() for part in induced_subgraph(rowptr, col, torch.tensor([3, 1]))]
    [[0, 1, 2], [1, 0], [5, 3]]
    """
    offsets, _, targets, edges = operators.induced_subgraph(
        "induced_subgraph", rowptr, col, nodes, out_row=False
    )
    return offsets, targets, edges


@public
def relabel(col: Array, seeds: Array) -> tuple[Array, Array]:
    """Number nodes from 0 in the order in which they first appear, starting with the seeds.

    Parameters
    ----------
    col : Tensor or ndarray
        Any numbers from 0 up, of shape (E,), int32 or int64.
    seeds : Tensor or ndarray
        The nodes that get the first numbers, of shape (S,). It may be empty. A repeated one keeps
        each of its places, and is known by the first.

    Returns
    -------
    local : Tensor or ndarray
        int64, of shape (E,), such that `nodes[local]` is `col`.
    nodes : Tensor or ndarray
        int64: the seeds, then the other nodes of `col`.

    Raises
    ------
    InputError
        If a number is negative.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import relabel
    >>> relabel(torch.tensor([70, 5, 70, 9]), torch.tensor([9]))
    (tensor([1, 2, 1, 0]), tensor([ 9, 70,  5]))
    """
    return operators.relabel("relabel", col, seeds)
