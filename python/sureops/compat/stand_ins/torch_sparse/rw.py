"""Random walks."""

import torch
from torch import Tensor

from .tensor import SparseTensor, method


@method
def random_walk(src: SparseTensor, start: Tensor, walk_length: int) -> Tensor:
    """Return the nodes of a uniform walk from each of `start`. A node without edges stays put."""
    rowptr, col, _ = src.csr()
    nodes: Tensor = torch.ops.torch_sparse.random_walk(rowptr, col, start, walk_length)
    return nodes
