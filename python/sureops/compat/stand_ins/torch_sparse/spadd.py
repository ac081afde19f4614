"""The sum of two lists of entries."""

import torch
from torch import Tensor

from .coalesce import coalesce


def spadd(
    indexA: Tensor, valueA: Tensor, indexB: Tensor, valueB: Tensor, m: int, n: int
) -> tuple[Tensor, Tensor | None]:
    """Add two m x n matrices. The result is coalesced."""
    return coalesce(torch.cat([indexA, indexB], 1), torch.cat([valueA, valueB]), m, n)
