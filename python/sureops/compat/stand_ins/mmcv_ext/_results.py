"""Checks and fills mmcv's out-parameters."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from sureops._torch.kernels import kernels
from sureops._torch.modes import is_eager
from sureops._torch.private import is_tracing
from sureops.compat._arguments import check_tensor
from sureops.compat._out_parameters import check_exactly, deliver, fill


def check_result(
    names: str, name: str, value: Any, shape: Sequence[int], like: Tensor, dtype: Any = None
) -> Tensor:
    """Check an out-parameter. It has the device of `like`, and by default its dtype too."""
    target = check_tensor(names, name, value)
    check_exactly(names, name, target, shape, like.new_empty(0, dtype=dtype))
    return target if is_tracing() else target.detach()  # A trace loses a write to an alias.


def compute(
    operator: Callable[..., Any], names: str, *arguments: Any, **results: tuple[str, Any]
) -> None:
    """Let an operator fill all its results, each given as (the caller's name for it, the tensor).

    Its kernel checks and writes them directly, unless the call is being watched.
    """
    targets = {key: check_tensor(names, *given).detach() for key, given in results.items()}
    names = " ".join([names, *(f"{key}={name}" for key, (name, _) in results.items())])
    if is_eager((*arguments, *targets.values())):
        getattr(kernels, operator.__name__)(names, *arguments, **targets)
        return
    with torch.no_grad():
        found = operator(names, *arguments)
    pairs = zip(results.values(), found if len(results) > 1 else [found], strict=True)
    deliver(names, **{name: (target, result) for (name, target), result in pairs})


def store(names: str, like: Tensor, **pairs: tuple[Any, Tensor]) -> None:
    """Store each (target, result). Floats were computed wide, and go to the dtype of `like`."""
    for name, (target, result) in pairs.items():
        dtype = like.dtype if result.is_floating_point() else result.dtype
        check_result(names, name, target, result.shape, result, dtype)
    fill(*pairs.values())
