"""The samplers, walks and METIS in `torch.ops.torch_sparse`.

Its neighbour samplers take a graph by columns, and return `(node, row, col, edge)`.
"""

from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._ops.backend import Random
from sureops._ops.cluster.functions import walk_csr
from sureops._ops.graph_sampling import hetero, operators
from sureops.compat import _metis
from sureops.compat._torch_ops import provide

Tensors = dict[str, Tensor]
Counts = dict[str, list[int]]
EdgeTypes = list[tuple[str, str, str]]

_BY_COLUMNS = (
    "rowptr=colptr_dict col=row_dict seeds=input_node_dict node_time=node_time_dict "
    "num_neighbors=num_neighbors_dict num_samples=num_samples_dict"
)


def neighbor_sample(
    colptr: Tensor,
    row: Tensor,
    input_node: Tensor,
    num_neighbors: list[int],
    replace: bool,
    directed: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    names = "neighbor_sample rowptr=colptr col=row seeds=input_node"
    col, row, nodes, edges, _, _ = operators.neighbor_sample(
        *(names, colptr, row, input_node, num_neighbors, None, None, None, None),
        *(replace, not directed, False, "uniform", Random(names, None).seed()),
    )
    return nodes, row, col, edges


def _first_hops(counts: Counts, num_hops: int) -> Counts:
    return {key: hops[: max(num_hops, 0)] for key, hops in counts.items()}


def _sample_by_type(
    name: str, node_types: list[str], edge_types: EdgeTypes, *graph: Any, **options: Any
) -> tuple[Tensors, ...]:
    """The types of edge take turns in the order of their names."""
    colptr, row, seeds, counts, num_hops = graph
    ends = dict(sorted(("__".join(key), (key[2], key[0])) for key in edge_types))
    col, row, nodes, edges, _, _ = hetero.sample_neighbors(
        *(f"{name} {_BY_COLUMNS}", None, ends, colptr, row, seeds),
        *(_first_hops(counts, num_hops), node_types),
        **options,
    )
    return nodes, row, col, edges


def _hetero_neighbor_sample(*arguments: Any) -> tuple[Tensors, ...]:
    *graph, replace, directed = arguments
    return _sample_by_type("hetero_neighbor_sample", *graph, replace=replace, induced=not directed)


def _hetero_temporal_neighbor_sample(*arguments: Any) -> tuple[Tensors, ...]:
    *graph, node_time, num_hops, replace, directed = arguments
    name = "hetero_temporal_neighbor_sample"
    if not directed:
        raise refusal(name, "{directed} is False; an induced subgraph could hold later edges")
    nodes, *edges = _sample_by_type(
        name,
        *(*graph, num_hops),
        node_time=node_time,
        replace=replace,
        disjoint=True,
        temporal_strategy="unsorted",
    )
    return {key: pairs[:, 1].contiguous() for key, pairs in nodes.items()}, *edges


def _hgt_sample(
    colptr: Tensors, row: Tensors, seeds: Tensors, counts: Counts, num_hops: int
) -> tuple[Tensors, ...]:
    names = f"hgt_sample {_BY_COLUMNS}"
    ends = {key: (key.rpartition("__")[2], key.partition("__")[0]) for key in colptr}
    col, row, nodes, edges = hetero.sample_by_budget(
        names, None, ends, colptr, row, seeds, _first_hops(counts, num_hops)
    )
    return {key: found for key, found in nodes.items() if len(found)}, row, col, edges


def ego_k_hop_sample_adj(
    rowptr: Tensor, col: Tensor, idx: Tensor, depth: int, num_neighbors: int, replace: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    names = "ego_k_hop_sample_adj seeds=idx"
    seed = Random(names, None).seed()
    return operators.ego_sample(names, rowptr, col, idx, depth, num_neighbors, replace, seed)


def sample_adj(
    rowptr: Tensor, col: Tensor, idx: Tensor, num_neighbors: int, replace: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    names = "sample_adj seeds=idx"
    seed = Random(names, None).seed()
    return operators.sample_adj(names, rowptr, col, idx, num_neighbors, replace, None, True, seed)


def saint_subgraph(
    idx: Tensor, rowptr: Tensor, row: Tensor, col: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    names = "saint_subgraph nodes=idx"
    return operators.induced_subgraph(names, rowptr, col, idx, out_rowptr=False)[1:]


def relabel(col: Tensor, idx: Tensor) -> tuple[Tensor, Tensor]:
    return operators.relabel("relabel seeds=idx", col, idx)


def relabel_one_hop(
    rowptr: Tensor, col: Tensor, value: Tensor | None, idx: Tensor, bipartite: bool
) -> tuple[Tensor, Tensor, Tensor | None, Tensor]:
    names = "relabel_one_hop seeds=idx"
    if value is not None and value.shape[:1] != col.shape:
        shapes = f"{tuple(value.shape)}, but {{col}} has shape {tuple(col.shape)}"
        raise refusal(names, f"{{value}} has shape {shapes}; their lengths must match")
    offsets, local, nodes, edges = operators.sample_adj(
        names, rowptr, col, idx, -1, False, None, False, None
    )
    if not bipartite:
        offsets = torch.cat([offsets, offsets[-1:].expand(len(nodes) - len(idx))])
    return offsets, local, None if value is None else value[edges], nodes


def random_walk(rowptr: Tensor, col: Tensor, start: Tensor, walk_length: int) -> Tensor:
    return walk_csr("random_walk row=rowptr", None, rowptr, col, start, walk_length, 1, 1, False)


def partition(
    rowptr: Tensor, col: Tensor, value: Tensor | None, num_parts: int, recursive: bool
) -> Tensor:
    return partition2(rowptr, col, value, None, num_parts, recursive)


def partition2(
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    node_weight: Tensor | None,
    num_parts: int,
    recursive: bool,
) -> Tensor:
    names = "partition edge_weight=value"
    return _metis.partition(names, rowptr, col, num_parts, node_weight, value, recursive)


def mt_partition(
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    node_weight: Tensor | None,
    num_parts: int,
    recursive: bool,
    num_workers: int,
) -> Tensor:
    return partition2(rowptr, col, value, node_weight, num_parts, recursive)


_TENSORS = "Dict(str, Tensor)"
_GRAPH = f"{_TENSORS} colptr_dict, {_TENSORS} row_dict, {_TENSORS} input_node_dict"
_TYPED_GRAPH = (
    f"str[] node_types, (str, str, str)[] edge_types, {_GRAPH}, Dict(str, int[]) num_neighbors_dict"
)
_OPTIONS = "int num_hops, bool replace, bool directed"
_SAMPLE = f"({', '.join([_TENSORS] * 4)})"

provide(
    "torch_sparse",
    *(neighbor_sample, ego_k_hop_sample_adj, sample_adj, saint_subgraph, random_walk),
    *(relabel, relabel_one_hop, partition, partition2, mt_partition),
    hetero_neighbor_sample=(f"({_TYPED_GRAPH}, {_OPTIONS}) -> {_SAMPLE}", _hetero_neighbor_sample),
    hetero_temporal_neighbor_sample=(
        f"({_TYPED_GRAPH}, {_TENSORS} node_time_dict, {_OPTIONS}) -> {_SAMPLE}",
        _hetero_temporal_neighbor_sample,
    ),
    hgt_sample=(
        f"({_GRAPH}, Dict(str, int[]) num_samples_dict, int num_hops) -> {_SAMPLE}",
        _hgt_sample,
    ),
)
