"""Parameters for test suites that were written against torch_sparse."""

from typing import Any

import torch

from sureops.compat import _testing

devices = _testing.available_devices()
grad_dtypes = [torch.float16, torch.float32, torch.float64, torch.bfloat16]
dtypes = [*grad_dtypes[:3], torch.int32, torch.int64, torch.bfloat16]
reductions = ["sum", "add", "mean", "min", "max"]


def tensor(x: Any, dtype: torch.dtype, device: torch.device) -> torch.Tensor | None:
    """Make `x` a tensor. None stays None."""
    return _testing.optional_tensor(x, dtype=dtype, device=device)
