"""What the family's operators share about their results."""

import torch
from torch import Tensor


def result_dtype(widen: bool, *values: Tensor | None) -> torch.dtype:
    """For a fake kernel: the rule of sureops/grouping.h."""
    first, *others = [value.dtype for value in values if value is not None]
    if not widen and first.is_floating_point and all(dtype == first for dtype in others):
        return first
    return torch.float64 if torch.float64 in (first, *others) else torch.float32


def size(tensor: Tensor | None, axis: int) -> int:
    """For a fake kernel. A wrong rank is left for the real one to explain."""
    return tensor.shape[axis] if tensor is not None and axis < tensor.dim() else 0
