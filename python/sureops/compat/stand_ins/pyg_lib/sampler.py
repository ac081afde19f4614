"""Neighbour sampling, induced subgraphs and random walks, on graphs in CSR form."""

from typing import Any

import torch
from torch import Tensor

__all__ = ["hetero_neighbor_sample", "neighbor_sample", "random_walk", "subgraph"]

NodeType = str
EdgeType = tuple[str, str, str]


# PyTorch Geometric looks for `edge_time` and `edge_weight` in this signature.
def neighbor_sample(
    rowptr: Tensor,
    col: Tensor,
    seed: Tensor,
    num_neighbors: list[int],
    node_time: Tensor | None = None,
    edge_time: Tensor | None = None,
    seed_time: Tensor | None = None,
    edge_weight: Tensor | None = None,
    csc: bool = False,
    replace: bool = False,
    directed: bool = True,
    disjoint: bool = False,
    temporal_strategy: str = "uniform",
    return_edge_id: bool = True,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, list[int], list[int]]:
    """Return local rows and columns, nodes, edges, and the numbers of both that each hop added.

    `csc` swaps the rows and columns. The rest is as in `sureops.torch.neighbor_sample`.
    """
    return torch.ops.pyg.neighbor_sample(
        rowptr,
        col,
        seed,
        num_neighbors,
        node_time,
        edge_time,
        seed_time,
        edge_weight,
        csc,
        replace,
        directed,
        disjoint,
        temporal_strategy,
        return_edge_id,
    )


def hetero_neighbor_sample(
    rowptr_dict: dict[EdgeType, Tensor],
    col_dict: dict[EdgeType, Tensor],
    seed_dict: dict[NodeType, Tensor],
    num_neighbors_dict: dict[EdgeType, list[int]],
    node_time_dict: dict[NodeType, Tensor] | None = None,
    edge_time_dict: dict[EdgeType, Tensor] | None = None,
    seed_time_dict: dict[NodeType, Tensor] | None = None,
    edge_weight_dict: dict[EdgeType, Tensor] | None = None,
    csc: bool = False,
    replace: bool = False,
    directed: bool = True,
    disjoint: bool = False,
    temporal_strategy: str = "uniform",
    return_edge_id: bool = True,
) -> tuple[Any, ...]:
    """`neighbor_sample` with dictionaries. A type of edge is `(source, name, target)`."""
    edge_types = {"__".join(key): key for key in rowptr_dict}

    def joined(values: Any) -> Any:
        return values and {"__".join(key): value for key, value in values.items()}

    def split(values: Any) -> Any:
        return values and {edge_types[name]: value for name, value in values.items()}

    row, col, nodes, edges, node_counts, edge_counts = torch.ops.pyg.hetero_neighbor_sample(
        list(dict.fromkeys(end for key in rowptr_dict for end in key[::2])),
        *(list(rowptr_dict), joined(rowptr_dict), joined(col_dict), seed_dict),
        *(joined(num_neighbors_dict), node_time_dict, joined(edge_time_dict), seed_time_dict),
        *(joined(edge_weight_dict), csc, replace, directed, disjoint),
        *(temporal_strategy, return_edge_id),
    )
    return split(row), split(col), nodes, split(edges), node_counts, split(edge_counts)


def subgraph(
    rowptr: Tensor, col: Tensor, nodes: Tensor, return_edge_id: bool = True
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Return all edges between `nodes` in CSR form, with local numbers, and their positions."""
    return torch.ops.pyg.subgraph(rowptr, col, nodes, return_edge_id)


def random_walk(
    rowptr: Tensor, col: Tensor, seed: Tensor, walk_length: int, p: float = 1.0, q: float = 1.0
) -> Tensor:
    """Return the nodes of a walk from each node of `seed`, in the dtype of `rowptr`."""
    nodes: Tensor = torch.ops.pyg.random_walk(rowptr, col, seed, walk_length, p, q)
    return nodes
