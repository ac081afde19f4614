"""Sorting a list of entries, and merging repeated ones."""

import torch
from torch import Tensor

from .storage import SparseStorage


def coalesce(
    index: Tensor, value: Tensor | None, m: int, n: int, op: str = "add"
) -> tuple[Tensor, Tensor | None]:
    """Sort the entries `index` (2, E) of an m x n matrix, and reduce those at one position."""
    merged = SparseStorage(index[0], None, index[1], value, (m, n)).coalesce(op)
    return torch.stack([merged.row(), merged.col()]), merged.value()
