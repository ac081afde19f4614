"""torch.vmap: the batch becomes one more leading axis."""

from typing import Any

from torch import Tensor


def _batch_first(value: Any, axis: int | None, size: int) -> Any:
    if not isinstance(value, Tensor):
        return value
    return value.expand(size, *value.shape) if axis is None else value.movedim(axis, 0)


def _next_dim(dim: int) -> int:
    return dim if dim < 0 else dim + 1


def batch_slots(size: int, axes: tuple[int | None, ...], *args: Any) -> tuple[Any, ...]:
    """For (names, src, index, form, dim, size, initial, ...)."""
    names, src, index, form, dim, count, initial, *rest = (
        _batch_first(value, axis, size) for value, axis in zip(args, axes, strict=True)
    )
    if form == "scatter" and index.dim() == 2:  # It was 1-D, so it lies along `dim`.
        index = index[(slice(None), *[None] * (dim % (src.dim() - 1)))]
    initial = None if initial is None else initial.contiguous()
    return names, src, index, form, _next_dim(dim), count, initial, *rest


def batch_softmax(size: int, axes: tuple[int | None, ...], *args: Any) -> tuple[Any, ...]:
    names, src, index, dim, dim_size, *rest = args
    _, src, index, _, dim, *_ = batch_slots(
        size, (*axes[:3], None, None, None, None), names, src, index, "scatter", dim, None, None
    )
    return names, src, index, dim, dim_size, *rest


def batch_winners(size: int, axes: tuple[int | None, ...], *args: Any) -> tuple[Any, ...]:
    names, src, arg, dim, *rest = (
        _batch_first(value, axis, size) for value, axis in zip(args, axes, strict=True)
    )
    return names, src, arg, _next_dim(dim), *rest
