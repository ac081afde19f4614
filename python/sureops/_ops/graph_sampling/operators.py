"""include/sureops/graph_sampling.h as PyTorch operators. None has a gradient."""

from torch import Tensor

from sureops._torch.fakes import dynamic_size, new_indices, size
from sureops._torch.operator import define


def _subgraph(like: Tensor, disjoint: bool) -> tuple[Tensor, ...]:
    edges, nodes = dynamic_size(), dynamic_size()
    return new_indices(like, edges, edges, (nodes, 2) if disjoint else nodes, edges)


def _fake_neighbors(col: Tensor, num_neighbors: list[int], disjoint: bool) -> tuple[Tensor, ...]:
    return _subgraph(col, disjoint) + new_indices(col, len(num_neighbors) + 1, len(num_neighbors))


def _fake_hetero(
    col: list[Tensor], seeds: list[Tensor], num_neighbors: list[int], disjoint: bool
) -> tuple[Tensor, ...]:
    hops = len(num_neighbors) // max(len(col), 1)
    counts = len(seeds) + 1, len(col) + 1, (len(seeds), hops + 1), (len(col), hops)
    return _subgraph(seeds[0], disjoint) + new_indices(seeds[0], *counts)


def _fake_hgt(col: list[Tensor], seeds: list[Tensor]) -> tuple[Tensor, ...]:
    return _subgraph(seeds[0], False) + new_indices(seeds[0], len(seeds) + 1, len(col) + 1)


def _fake_ego(seeds: Tensor) -> tuple[Tensor, ...]:
    edges, nodes = dynamic_size(), dynamic_size()
    return new_indices(seeds, nodes + 1, edges, nodes, edges, size(seeds, 0) + 1, size(seeds, 0))


def _fake_adj(seeds: Tensor) -> tuple[Tensor, ...]:
    edges = dynamic_size()
    return new_indices(seeds, size(seeds, 0) + 1, edges, dynamic_size(), edges)


def _fake_induced(nodes: Tensor) -> tuple[Tensor, ...]:
    edges = dynamic_size()
    return new_indices(nodes, size(nodes, 0) + 1, edges, edges, edges)


neighbor_sample = define("neighbor_sample", _fake_neighbors)
hetero_neighbor_sample = define("hetero_neighbor_sample", _fake_hetero)
hgt_sample = define("hgt_sample", _fake_hgt)
ego_sample = define("ego_sample", _fake_ego)
sample_adj = define("sample_adj", _fake_adj)
induced_subgraph = define("induced_subgraph", _fake_induced, optional_results=True)
relabel = define("relabel", lambda col: new_indices(col, size(col, 0), dynamic_size()))
