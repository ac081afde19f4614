"""Rows, columns and entries by a mask."""

from torch import Tensor

import sureops.torch as native

from .storage import get_layout, take
from .tensor import SparseTensor, axis_of, from_sorted, method, values_of


def _checked_mask(src: SparseTensor, mask: Tensor, length: int) -> Tensor:
    if mask.dim() != 1 or mask.numel() != length:
        raise IndexError(f"mask has shape {list(mask.shape)}; expected {length} elements")
    return mask.to(src.device())


@method
def masked_select(src: SparseTensor, dim: int, mask: Tensor) -> SparseTensor:
    """Keep the rows, columns or parts of the values where `mask` is set, and renumber them."""
    dim = axis_of(src, dim)
    mask = _checked_mask(src, mask, src.size(dim))
    if dim > 1:
        return src.set_value(values_of(src).index_select(dim - 1, mask.nonzero()[:, 0]), "coo")
    row, col, value = src.coo()
    kept = int(mask.count_nonzero())
    if dim == 0:
        row, col, source = native.coo_select(row, col, None, mask, None)
        return from_sorted(row, col, take(value, source), (kept, src.sparse_size(1)))
    row, col, source = native.coo_select(row, col, None, None, mask)
    return from_sorted(row, col, take(value, source), (src.sparse_size(0), kept))


@method
def masked_select_nnz(src: SparseTensor, mask: Tensor, layout: str | None = None) -> SparseTensor:
    """Keep the entries where `mask`, which is in the order `layout`, is set."""
    mask = _checked_mask(src, mask, src.nnz())
    if get_layout(layout) == "csc":
        mask = mask.index_select(0, src.storage.csc2csr())
    row, col, value = src.coo()
    row, col, source = native.coo_select(row, col, mask)
    return from_sorted(row, col, take(value, source), src.sparse_sizes())
