"""The identity as a list of entries."""

import torch
from torch import Tensor


def eye(
    m: int, dtype: torch.dtype | None = None, device: torch.device | None = None
) -> tuple[Tensor, Tensor]:
    """Return `index` (2, m) and `value` of the m x m identity."""
    return torch.arange(m, device=device).repeat(2, 1), torch.ones(m, dtype=dtype, device=device)
