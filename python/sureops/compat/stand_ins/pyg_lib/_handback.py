"""Hands neighbour sampling back to torch_sparse.

Once any pyg_lib imports, PyTorch Geometric's loaders call these two operators instead of
torch_sparse's. Without them, installing the stand-in would break programs that worked.
"""

import importlib
from typing import Any

import torch
from torch import Tensor

from sureops.compat._torch_ops import provide

_OPTIONS = (
    "bool csc, bool replace, bool directed, bool disjoint, str temporal_strategy, "
    "bool return_edge_id"
)
_DICT = "Dict(str, Tensor)"

Tensors = dict[str, Tensor]


def _sampler(name: str, time: Any, options: tuple[Any, ...]) -> Any:
    """Return torch_sparse's operator, which takes `replace` and `directed` last."""
    _, replace, directed, disjoint, _, _ = options
    try:
        importlib.import_module("torch_sparse")
    except (ImportError, OSError, RuntimeError) as error:
        raise ImportError(
            "neighbour sampling needs either pyg-lib or torch-sparse; sureops has no sampler"
        ) from error
    if disjoint or time is not None:
        raise ImportError("disjoint and temporal sampling need the real pyg-lib, not sureops")
    return lambda *graph: getattr(torch.ops.torch_sparse, name)(*graph, replace, directed)


def _converted(tensors: Tensors, dtype: torch.dtype = torch.int64) -> Tensors:
    return {key: tensor.to(dtype) for key, tensor in tensors.items()}


def _neighbor_sample(colptr: Tensor, row: Tensor, seed: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    num_neighbors, time, _ = rest[:3]
    sample = _sampler("neighbor_sample", time, rest[3:])
    node, row, col, edge = sample(colptr.long(), row.long(), seed.long(), num_neighbors)
    return tuple(part.to(seed.dtype) for part in (row, col, node, edge))


def _hetero_neighbor_sample(*args: Any) -> tuple[Tensors, ...]:
    node_types, edge_types, colptr, row, seed, num_neighbors, time, _ = args[:8]
    sample = _sampler("hetero_neighbor_sample", time, args[8:])
    hops = max(map(len, num_neighbors.values()), default=0)
    indices = map(_converted, (colptr, row, seed))
    node, row, col, edge = sample(node_types, edge_types, *indices, num_neighbors, hops)
    dtype = next((tensor.dtype for tensor in seed.values()), torch.int64)
    return tuple(_converted(part, dtype) for part in (row, col, node, edge))


provide(
    "pyg",
    neighbor_sample=(
        "(Tensor colptr, Tensor row, Tensor seed, int[] num_neighbors, Tensor? time, "
        f"Tensor? seed_time, {_OPTIONS}) -> (Tensor, Tensor, Tensor, Tensor)",
        _neighbor_sample,
    ),
    hetero_neighbor_sample=(
        f"(str[] node_types, (str, str, str)[] edge_types, {_DICT} colptr, {_DICT} row, "
        f"{_DICT} seed, Dict(str, int[]) num_neighbors, {_DICT}? time, {_DICT}? seed_time, "
        f"{_OPTIONS}) -> ({_DICT}, {_DICT}, {_DICT}, {_DICT})",
        _hetero_neighbor_sample,
    ),
)
