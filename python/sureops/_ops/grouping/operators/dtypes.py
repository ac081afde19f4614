"""The dtype of a result, for fake kernels."""

import torch
from torch import Tensor


def result_dtype(widen: bool, *values: Tensor | None) -> torch.dtype:
    """Follow the rule of include/sureops/grouping.h."""
    first, *others = [value.dtype for value in values if value is not None]
    if not widen and first.is_floating_point and all(dtype == first for dtype in others):
        return first
    return torch.float64 if torch.float64 in (first, *others) else torch.float32
