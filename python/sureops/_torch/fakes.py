"""Helpers for fake kernels, which give an operator's results without their values."""

from typing import Any

import torch
from torch import Tensor

from sureops._torch.exporters import is_exporting_onnx


def dynamic_size() -> Any:
    """Return a size that depends on the data.

    For ONNX it counts as at least 1, or BatchNorm over a search's edges would not export. That only
    chooses which branches are traced: the file holds no such check.
    """
    return torch.library.get_ctx().new_dynamic_size(min=int(is_exporting_onnx()))


def size(tensor: Tensor | None, axis: int) -> int:
    """Return an axis' length. Bad input gets some shape, and is refused when the kernel runs."""
    return tensor.shape[axis] if tensor is not None and axis < tensor.dim() else 0


def like(*tensors: Tensor | None) -> tuple[Tensor | None, ...]:
    """Return contiguous tensors with the shapes and dtypes of these, as their gradients are."""
    return tuple(None if tensor is None else tensor.new_empty(tensor.shape) for tensor in tensors)


def working_dtype(*tensors: Tensor | None) -> torch.dtype:
    """Return the dtype that kernels compute in: float64 if any of these is, else float32."""
    is_double = any(tensor is not None and tensor.dtype == torch.float64 for tensor in tensors)
    return torch.float64 if is_double else torch.float32


def new_indices(beside: Tensor, *shapes: Any) -> tuple[Tensor, ...]:
    """Return an int64 tensor of each shape."""
    return tuple(beside.new_empty(shape, dtype=torch.int64) for shape in shapes)
