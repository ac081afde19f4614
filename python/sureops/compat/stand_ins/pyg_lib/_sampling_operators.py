"""The samplers and METIS in `torch.ops.pyg`, which PyTorch Geometric's loaders call."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from sureops._ops.backend import Random
from sureops._ops.graph_sampling import hetero, operators
from sureops.compat import _metis
from sureops.compat._torch_ops import provide

Tensors = dict[str, Tensor]

_HETERO_NAMES = "hetero_neighbor_sample seeds=seed_dict " + " ".join(
    f"{name}={name}_dict"
    for name in (
        *("rowptr", "col", "num_neighbors"),
        *("node_time", "edge_time", "seed_time", "edge_weight"),
    )
)


def _result_dtype(seed: Tensor | None) -> torch.dtype:
    return torch.int32 if seed is not None and seed.dtype == torch.int32 else torch.int64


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
    names = "neighbor_sample seeds=seed"
    *parts, node_counts, edge_counts = operators.neighbor_sample(
        *(names, rowptr, col, seed, num_neighbors, node_time, edge_time, seed_time, edge_weight),
        *(replace, not directed, disjoint, temporal_strategy, Random(names, None).seed()),
    )
    dtype = _result_dtype(seed)
    row, col, nodes, edges = parts if dtype == torch.int64 else [part.to(dtype) for part in parts]
    if csc:
        row, col = col, row
    counts = node_counts.tolist(), edge_counts.tolist()
    return row, col, nodes, edges if return_edge_id else None, *counts


def _hetero_neighbor_sample(
    node_types: list[str],
    edge_types: list[tuple[str, str, str]],
    rowptr: Tensors,
    col: Tensors,
    seed: Tensors,
    num_neighbors: dict[str, list[int]],
    node_time: Tensors | None = None,
    edge_time: Tensors | None = None,
    seed_time: Tensors | None = None,
    edge_weight: Tensors | None = None,
    csc: bool = False,
    replace: bool = False,
    directed: bool = True,
    disjoint: bool = False,
    temporal_strategy: str = "uniform",
    return_edge_id: bool = True,
) -> tuple[Any, ...]:
    ends = {"__".join(key): (key[2], key[0]) if csc else (key[0], key[2]) for key in edge_types}
    results = hetero.sample_neighbors(
        *(_HETERO_NAMES, None, ends, rowptr, col, seed, num_neighbors, node_types),
        node_time=node_time,
        edge_time=edge_time,
        seed_time=seed_time,
        edge_weight=edge_weight,
        replace=replace,
        induced=not directed,
        disjoint=disjoint,
        temporal_strategy=temporal_strategy,
    )
    dtype = _result_dtype(next(iter(seed.values()), None))
    row, col, nodes, edges = ({k: v.to(dtype) for k, v in part.items()} for part in results[:4])
    if csc:
        row, col = col, row
    counts = ({key: hops.tolist() for key, hops in part.items()} for part in results[4:])
    return row, col, nodes, edges if return_edge_id else None, *counts


def subgraph(
    rowptr: Tensor, col: Tensor, nodes: Tensor, return_edge_id: bool
) -> tuple[Tensor, Tensor, Tensor | None]:
    offsets, _, local, edges = operators.induced_subgraph(
        "subgraph", rowptr, col, nodes, out_row=False
    )
    dtype = _result_dtype(nodes)
    return offsets.to(dtype), local.to(dtype), edges.to(dtype) if return_edge_id else None


def metis(
    rowptr: Tensor,
    col: Tensor,
    num_partitions: int,
    node_weight: Tensor | None = None,
    edge_weight: Tensor | None = None,
    recursive: bool = False,
) -> Tensor:
    names = "metis num_parts=num_partitions"
    return _metis.partition(names, rowptr, col, num_partitions, node_weight, edge_weight, recursive)


def _older_form(sampler: Callable[..., Any], leading: int, *arguments: Any) -> Any:
    """Before 2.5, PyG passes no edge times, and before 2.4 no weights."""
    graph, options = arguments[:leading], arguments[-6:]
    time, seed_time, *weight = arguments[leading:-6]
    if weight:
        return sampler(*graph, time, None, seed_time, *weight, *options)
    return sampler(*graph, time, None, seed_time, None, *options[:-1])[:4]


def _older_forms() -> dict[str, tuple[str, Callable[..., Any]]]:
    """Return overloads for those calls, which PyTorch tells apart by their arguments."""
    options = (
        "bool csc, bool replace, bool directed, bool disjoint, str temporal_strategy, "
        "bool return_edge_id"
    )
    forms: dict[str, tuple[str, Callable[..., Any]]] = {}
    for name, sampler, leading, types, tensor, counts in (
        ("neighbor_sample", neighbor_sample, 4, "", "Tensor", "int[]"),
        ("hetero_neighbor_sample", _hetero_neighbor_sample, 6, _TYPES, _TENSORS, _COUNTS),
    ):
        if hasattr(torch.ops.pyg, name):  # The real pyg-lib is loaded.
            continue
        graph = f"{types}{tensor} colptr, {tensor} row, {tensor} seed, {counts} num_neighbors"
        start = f"({graph}, {tensor}? time, {tensor}? seed_time"
        three, kernel = ", ".join([tensor] * 3), functools.partial(_older_form, sampler, leading)
        forms[f"{name}.unweighted"] = f"{start}, {options}) -> ({three}, {tensor})", kernel
        six = f"({three}, {tensor}?, {counts}, {counts})"
        forms[f"{name}.weighted"] = f"{start}, {tensor}? edge_weight, {options}) -> {six}", kernel
    return forms


_TYPES = "str[] node_types, (str, str, str)[] edge_types, "
_TENSORS, _COUNTS = "Dict(str, Tensor)", "Dict(str, int[])"
_HETERO_SCHEMA = (
    f"({_TYPES}{_TENSORS} rowptr_dict, {_TENSORS} col_dict, {_TENSORS} seed_dict, "
    f"{_COUNTS} num_neighbors_dict, {_TENSORS}? node_time_dict=None, "
    f"{_TENSORS}? edge_time_dict=None, {_TENSORS}? seed_time_dict=None, "
    f"{_TENSORS}? edge_weight_dict=None, bool csc=False, bool replace=False, bool directed=True, "
    'bool disjoint=False, str temporal_strategy="uniform", bool return_edge_id=True) -> '
    f"({_TENSORS}, {_TENSORS}, {_TENSORS}, {_TENSORS}?, {_COUNTS}, {_COUNTS})"
)

provide(
    "pyg",
    *(neighbor_sample, subgraph, metis),
    hetero_neighbor_sample=(_HETERO_SCHEMA, _hetero_neighbor_sample),
    **_older_forms(),
)
