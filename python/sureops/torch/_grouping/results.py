"""What the family's operators share about their results."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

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


# A backward operator takes (names, grad, ..., wanted). It must return a tensor for each gradient,
# so those not wanted are empty.


def backward_kernel(kernel: Callable[..., Any]) -> Callable[..., tuple[Tensor, ...]]:
    def call(names: str, grad: Tensor, *args: Any) -> tuple[Tensor, ...]:
        results = kernel(names, grad, *args[:-1], *args[-1])
        return tuple([grad.new_empty(0) if result is None else result for result in results])

    return call


def fake_gradients(
    grad: Tensor, wanted: Sequence[bool], *shapes: Sequence[int]
) -> tuple[Tensor, ...]:
    return tuple(grad.new_empty(s if w else (0,)) for s, w in zip(shapes, wanted, strict=True))


def only(wanted: Sequence[bool], results: Iterable[Tensor]) -> list[Tensor | None]:
    return [result if w else None for result, w in zip(results, wanted, strict=True)]
