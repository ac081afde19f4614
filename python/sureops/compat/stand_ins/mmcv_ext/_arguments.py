"""Checks of mmcv's arguments, and the filling of its out-parameters."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._torch.exporters import overwrite
from sureops._torch.kernels import kernels
from sureops._torch.modes import is_eager
from sureops._torch.private import is_tracing
from sureops.compat._out_parameters import check_target, deliver, shapes_differ
from sureops.compat._point_arguments import check_tensor

Choice = TypeVar("Choice")


def choose(names: str, name: str, number: Any, choices: Sequence[Choice]) -> Choice:
    """Return the choice that mmcv gives this number."""
    if not hasattr(number, "__index__") or not 0 <= number < len(choices):
        expected = ", ".join(f"{i} ({choice})" for i, choice in enumerate(choices))
        raise refusal(names, f"{name} is {number!r}; expected one of {expected}")
    return choices[number]


def check_result(
    names: str, name: str, value: Any, shape: Sequence[int], like: Tensor, dtype: Any = None
) -> Tensor:
    """Check an out-parameter. It has the device of `like`, and by default its dtype too."""
    target, dtype = check_tensor(names, name, value), dtype or like.dtype
    if target.dtype != dtype or shapes_differ(target.shape, tuple(shape)):
        raise refusal(
            names,
            f"{name} is {target.dtype} of shape {tuple(target.shape)}; expected {dtype} of shape "
            f"{tuple(shape)}",
        )
    check_target(names, name, target, like.new_empty(0, dtype=dtype))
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
    with torch.no_grad():
        for target, result in pairs.values():
            overwrite(target, result)
