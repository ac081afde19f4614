"""Checks and fills mmcv's out-parameters."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from sureops._torch.private import is_tracing
from sureops.compat._arguments import check_tensor
from sureops.compat._out_parameters import check_exactly, compute_into, fill


def check_result(
    names: str, name: str, value: Any, shape: Sequence[int], like: Tensor, dtype: Any = None
) -> Tensor:
    """Check an out-parameter. It has the device of `like`, and by default its dtype too."""
    target = check_tensor(names, name, value)  # First, since it may be `like` too.
    check_exactly(names, name, target, shape, like.new_empty(0, dtype=dtype))
    return target if is_tracing() else target.detach()  # A trace loses a write to an alias.


def compute(
    operator: Callable[..., Any], names: str, *arguments: Any, **results: tuple[str, Any]
) -> None:
    """compute_into(), with each result given as (the caller's name for it, the tensor)."""
    names = " ".join([names, *(f"{key}={name}" for key, (name, _) in results.items())])
    compute_into(operator, names, *arguments, **{key: value for key, (_, value) in results.items()})


def store(names: str, like: Tensor, **pairs: tuple[Any, Tensor]) -> None:
    """Store each (target, result). Floats were computed wide, and go to the dtype of `like`."""
    for name, (target, result) in pairs.items():
        dtype = like.dtype if result.is_floating_point() else result.dtype
        check_result(names, name, target, result.shape, result, dtype)
    fill(*pairs.values())
