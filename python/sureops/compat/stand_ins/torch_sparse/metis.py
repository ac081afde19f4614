"""Graph partitioning by METIS, which needs the pymetis package."""

import torch
from torch import Tensor

from .permute import permute
from .tensor import SparseTensor, method


def weight2metis(weight: Tensor) -> Tensor | None:
    """Return positive integers in the same order, or None if all weights are equal.

    Positive weights keep their ratios, down to a 10,000th of the greatest.
    """
    if not bool(weight.isfinite().all()):
        raise ValueError("partition: a weight is not finite")
    if weight.numel() == 0 or bool(weight.min() == weight.max()):
        return None
    weight = weight.double() - weight.min().clamp(max=0)
    return (weight / weight.max() * 10_000).round().long().clamp(min=1)


def _as_integers(weight: Tensor | None) -> Tensor | None:
    if weight is None:
        return None
    weight = weight.detach().flatten().cpu()
    return weight2metis(weight) if weight.is_floating_point() else weight


@method
def partition(
    src: SparseTensor,
    num_parts: int,
    recursive: bool = False,
    weighted: bool = False,
    node_weight: Tensor | None = None,
    balance_edge: bool = False,
) -> tuple[SparseTensor, Tensor, Tensor]:
    """Return the matrix with each part's nodes together, where each part starts, and their order.

    With `balance_edge`, parts have about equal numbers of entries instead of nodes.
    """
    rowptr, col, value = src.csr()
    nodes = src.sparse_size(0)
    if num_parts == 1:
        whole = torch.tensor([0, nodes], device=col.device)
        return src, whole, torch.arange(nodes, device=col.device)
    if balance_edge:
        if node_weight is not None:
            raise ValueError(
                "partition: balance_edge and node_weight were both given; expected one"
            )
        node_weight = src.storage.colcount()
    value = _as_integers(value) if weighted else None
    parts = torch.ops.torch_sparse.partition2(
        rowptr, col, value, _as_integers(node_weight), num_parts, recursive
    )
    parts, order = parts.sort(stable=True)
    return permute(src, order), torch.ops.torch_sparse.ind2ptr(parts, num_parts), order
