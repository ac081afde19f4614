"""The dtype of a result, for fake kernels."""

import torch
from torch import Tensor

from sureops._torch.fakes import working_dtype


def result_dtype(widen: bool, *values: Tensor | None) -> torch.dtype:
    """Follow the rule of include/sureops/grouping.h."""
    first, *others = [value.dtype for value in values if value is not None]
    if not widen and first.is_floating_point and all(dtype == first for dtype in others):
        return first
    return working_dtype(*values)
