"""What is watching a call: autograd, a compiler, a tracer, a transform or a tensor subclass."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor, is_grad_enabled
from torch.autograd.graph import increment_version
from torch.compiler import is_compiling
from torch.nn import Parameter

from sureops._torch.private import (
    dispatch_mode_count,
    in_forward_mode,
    in_func_transform,
    is_tracing,
    is_view,
)


def needs_grad(values: Iterable[Any]) -> bool:
    """Return whether a call on these values would be recorded, in either mode of autograd."""
    if is_grad_enabled():
        for value in values:
            if value is not None and getattr(value, "requires_grad", False):
                return True
    return in_forward_mode()


def is_watched() -> bool:
    """Return whether a compiler, a tracer, a mode or a transform sees every call."""
    return bool(is_compiling() or dispatch_mode_count() or is_tracing() or in_func_transform())


def is_eager(values: Iterable[Any]) -> bool:
    """Return whether nothing watches the dispatcher, so that a kernel may be called directly."""
    if is_watched():
        return False
    for value in values:
        kind = type(value)
        if kind is Tensor or kind is Parameter:
            if value.is_meta:
                return False
        elif value is not None and isinstance(value, Tensor):
            return False
    return True


def is_unobserved(*values: Any) -> bool:
    """Return whether a kernel may be called as it is: nothing records or traces it."""
    if is_watched():
        return False
    for value in values:
        if value is not None and (
            type(value) is not Tensor or value.is_meta or value.requires_grad
        ):
            return is_eager(values) and not needs_grad(values)
    return not in_forward_mode()


def can_record_in_place(target: Any, *others: Any) -> bool:
    """Return whether autograd is sure to accept a write to `target`. It objects only afterwards."""
    return (
        isinstance(target, Tensor)
        and is_eager((target, *others))
        and not (target.requires_grad and target.is_leaf)
        and not (is_view(target) or target.is_inference() or in_forward_mode())
    )


def mark_written(target: Tensor) -> Tensor:
    """Tell autograd that a kernel has changed `target`, in case a graph has saved it."""
    if not target.is_inference():
        increment_version(target)
    return target
