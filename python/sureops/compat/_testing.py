"""What the `testing` modules of torch_scatter and its kin have in common."""

from typing import Any

import torch

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
DTYPES = (*FLOATS, torch.int32, torch.int64)


def available_devices() -> list[torch.device]:
    names = ("cpu", "cuda:0") if torch.cuda.is_available() else ("cpu",)
    return [torch.device(name) for name in names]


def tensor(x: Any, dtype: torch.dtype, device: torch.device) -> torch.Tensor | None:
    """Make `x` a tensor. None stays None."""
    return None if x is None else torch.tensor(x, dtype=dtype, device=device)
