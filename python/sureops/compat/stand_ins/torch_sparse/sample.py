"""Random entries of a matrix's rows."""

import torch
from torch import Tensor

from sureops.torch import sample_adj as sample_rows

from .storage import take
from .tensor import SparseTensor, method


@method
def sample(src: SparseTensor, num_neighbors: int, subset: Tensor | None = None) -> Tensor:
    """Return `num_neighbors` columns of each row, drawn with replacement.

    An empty row gives its own number.
    """
    rowptr, col, _ = src.csr()
    rows, cols = src.sparse_sizes()
    if subset is None:
        start = torch.arange(rows, device=col.device)
    elif subset.dtype == torch.bool or cols > rows:
        start = torch.arange(rows, device=col.device)[subset]
    else:
        start = torch.where(subset < 0, subset + rows, subset).to(col.device)
    if cols > rows:  # A draw is a walk of one step, which needs a row for each column.
        rowptr = torch.cat([rowptr, rowptr[-1:].expand(cols - rows)])
    walks = torch.ops.torch_sparse.random_walk(
        rowptr, col, start.repeat_interleave(num_neighbors), 1
    )
    drawn: Tensor = walks[:, 1].reshape(start.numel(), num_neighbors)
    return drawn.contiguous()


@method
def sample_adj(
    src: SparseTensor, subset: Tensor, num_neighbors: int, replace: bool = False
) -> tuple[SparseTensor, Tensor]:
    """Return some entries of the rows `subset` with local columns, and the node of each column."""
    rowptr, col, value = src.csr()
    rowptr, col, nodes, edges = sample_rows(
        rowptr, col, subset, num_neighbors, replace, src.sparse_size(1)
    )
    sizes = subset.size(0), nodes.size(0)
    return SparseTensor(None, rowptr, col, take(value, edges), sizes, True, True), nodes
