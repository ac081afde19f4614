"""METIS, through the optional pymetis package, for torch_sparse and pyg_lib.

METIS trusts its input, and may corrupt memory on a graph that is directed or has loops. So it is
given the simple undirected graph that has the same neighbours.
"""

import importlib
import importlib.util
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._torch.kernels import kernels


def is_installed() -> bool:
    return importlib.util.find_spec("pymetis") is not None


def _pymetis(names: str) -> Any:
    try:
        return importlib.import_module("pymetis")
    except ImportError as error:
        raise ImportError(
            f"{names.split()[0]} needs METIS, which sureops takes from the pymetis package: "
            "pip install pymetis"
        ) from error


def _checked_weight(names: str, name: str, weight: Tensor | None, count: int) -> Tensor | None:
    if weight is None:
        return None
    if weight.shape != (count,) or weight.is_floating_point() or weight.is_complex():
        found = f"shape {tuple(weight.shape)} and dtype {weight.dtype}"
        raise refusal(names, f"{{{name}}} has {found}; expected {count} integers")
    weight = weight.to("cpu", torch.int64)
    for position in (weight < 0).nonzero()[:1].flatten().tolist():
        found = f"{{{name}}}[{position}] is {int(weight[position])}"
        raise refusal(names, f"{found}; its values must be at least 0")
    return weight


def _simple_graph(
    rowptr: Tensor, col: Tensor, weight: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Edges that join the same two nodes become one each way, with the greatest weight."""
    nodes = len(rowptr) - 1
    row = torch.repeat_interleave(rowptr.diff())
    kept = row != col if weight is None else (row != col) & (weight > 0)
    row, col = row[kept], col[kept]
    keys = torch.cat([row * nodes + col, col * nodes + row])
    if weight is None:
        keys = keys.unique()
    else:
        keys, slots = keys.unique(return_inverse=True)
        weight = torch.zeros_like(keys).scatter_reduce_(0, slots, weight[kept].repeat(2), "amax")
    return torch.searchsorted(keys, torch.arange(nodes + 1) * nodes), keys % nodes, weight


def partition(
    names: str,
    rowptr: Tensor,
    col: Tensor,
    num_parts: int,
    node_weight: Tensor | None,
    edge_weight: Tensor | None,
    recursive: bool,
) -> Tensor:
    """Return each node's part. `names` words the errors, as for an operator."""
    pymetis, device = _pymetis(names), rowptr.device
    rowptr, col = rowptr.cpu().clone(), col.cpu().clone()
    nodes = int(kernels.graclus_sizes(names, None, rowptr, col, None, None)[0])  # Checks the graph.
    if num_parts < 1:
        raise refusal(names, f"{{num_parts}} is {num_parts}; it must be at least 1")
    node_weight = _checked_weight(names, "node_weight", node_weight, nodes)
    edge_weight = _checked_weight(names, "edge_weight", edge_weight, len(col))
    if num_parts >= nodes:
        return torch.arange(nodes, device=device)

    rowptr, col, edge_weight = _simple_graph(rowptr.long(), col.long(), edge_weight)
    dtype = pymetis.zero_copy_dtype()
    limit = np.iinfo(dtype).max // 4
    for name, weight in (("node_weight", node_weight), ("edge_weight", edge_weight)):
        total = max(nodes, len(col)) if weight is None else float(weight.sum(dtype=torch.float64))
        if total > limit:
            raise refusal(names, f"{{{name}}} adds up to {total:.3g}, but METIS takes {limit:.3g}")

    def array(tensor: Tensor | None) -> Any:
        return None if tensor is None else np.ascontiguousarray(tensor.numpy(), dtype)

    _, parts = pymetis.part_graph(
        num_parts,
        pymetis.CSRAdjacency(array(rowptr), array(col)),
        vweights=array(node_weight),
        eweights=array(edge_weight),
        recursive=recursive,
    )
    return torch.tensor(np.asarray(parts), dtype=torch.int64, device=device)
