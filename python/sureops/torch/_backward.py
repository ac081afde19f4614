"""Backward operators that compute only some of their gradients.

One takes (names, a tensor, ..., wanted). An operator cannot return None, so a gradient that is not
wanted has no elements.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from torch import Tensor


def backward_kernel(kernel: Callable[..., Any]) -> Callable[..., tuple[Tensor, ...]]:
    def call(names: str, first: Tensor, *args: Any) -> tuple[Tensor, ...]:
        results = kernel(names, first, *args[:-1], *args[-1])
        return tuple([first.new_empty(0) if result is None else result for result in results])

    return call


def fake_gradients(
    first: Tensor, wanted: Sequence[bool], *shapes: Sequence[int]
) -> tuple[Tensor, ...]:
    """For gradients that have the dtype of `first`."""
    return tuple(first.new_empty(s if w else (0,)) for s, w in zip(shapes, wanted, strict=True))


def fake_gradients_of(first: Tensor, wanted: Sequence[bool], *inputs: Tensor) -> tuple[Tensor, ...]:
    """For gradients that have the dtypes of their inputs."""
    pairs = zip(inputs, wanted, strict=True)
    return tuple(like.new_empty(like.shape) if want else first.new_empty(0) for like, want in pairs)


def only(wanted: Sequence[bool], results: Iterable[Tensor]) -> list[Tensor | None]:
    return [result if w else None for result, w in zip(results, wanted, strict=True)]
