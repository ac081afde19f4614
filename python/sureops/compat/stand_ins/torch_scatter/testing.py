"""Parameters for test suites that were written against torch_scatter."""

from typing import Any

import torch

from sureops.compat import _testing

devices = _testing.available_devices()
dtypes = list(_testing.DTYPES)
grad_dtypes = [torch.float32, torch.float64]
reductions = ["sum", "add", "mean", "min", "max"]


def tensor(x: Any, dtype: torch.dtype, device: torch.device) -> torch.Tensor | None:
    """Make `x` a tensor of its natural dtype, then convert it. None stays None."""
    return None if x is None else torch.tensor(x, device=device).to(dtype)
