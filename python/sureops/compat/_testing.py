"""What the `testing` modules of torch_scatter and torch_cluster have in common."""

from typing import Any

import torch

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
DTYPES = (*FLOATS, torch.int32, torch.int64)


def available_devices() -> list[torch.device]:
    names = ("cpu", "cuda:0") if torch.cuda.is_available() else ("cpu",)
    return [torch.device(name) for name in names]


def optional_tensor(values: Any, **options: Any) -> torch.Tensor | None:
    return values if values is None else torch.tensor(values, **options)
