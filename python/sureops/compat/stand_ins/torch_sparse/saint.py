"""The subgraph that some nodes induce."""

import torch
from torch import Tensor

from .storage import take
from .tensor import SparseTensor, from_sorted, method


@method
def saint_subgraph(src: SparseTensor, node_idx: Tensor) -> tuple[SparseTensor, Tensor]:
    """Return the entries between the nodes `node_idx`, and their positions in `src`."""
    rowptr, col, value = src.csr()
    # The operator never reads its third argument, the entries' rows.
    row, col, edges = torch.ops.torch_sparse.saint_subgraph(node_idx, rowptr, col, col)
    sizes = node_idx.size(0), node_idx.size(0)
    return from_sorted(row, col, take(value, edges), sizes), edges
