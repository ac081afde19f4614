"""Parameters for test suites that were written against torch_cluster."""

from typing import Any

import torch

from sureops.compat import _testing

devices = _testing.available_devices()
dtypes = list(_testing.DTYPES)
grad_dtypes = [torch.float16, torch.float32, torch.float64]


def tensor(x: Any, dtype: torch.dtype, device: torch.device) -> torch.Tensor | None:
    """Make `x` a tensor. None stays None."""
    return _testing.optional_tensor(x, dtype=dtype, device=device)
