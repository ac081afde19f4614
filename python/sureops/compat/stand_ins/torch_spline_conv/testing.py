"""Parameters for test suites that were written against torch_spline_conv."""

from typing import Any

import torch

from sureops.compat import _testing

devices = _testing.available_devices()
dtypes = [torch.float32, torch.float64, torch.bfloat16]


def tensor(x: Any, dtype: torch.dtype, device: torch.device) -> torch.Tensor | None:
    """Make `x` a tensor. None stays None."""
    return _testing.optional_tensor(x, dtype=dtype, device=device)
