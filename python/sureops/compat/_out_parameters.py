"""For old extensions that leave their results in tensors which the caller made."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._torch.exporters import accumulate, overwrite
from sureops._torch.kernels import kernels
from sureops._torch.modes import is_eager
from sureops.compat._arguments import check_tensor, shapes_differ

SKIP = object()  # For compute_into(). No caller of an extension can pass it by mistake.


def check_target(names: str, name: str, target: Any, result: Tensor) -> None:
    """Check all but the shape of a tensor that is to receive `result`."""
    if not isinstance(target, Tensor):
        raise refusal(names, f"{name} is of type {type(target).__name__}; expected a torch.Tensor")
    if result.is_floating_point() and not target.is_floating_point():
        raise refusal(names, f"{name} has dtype {target.dtype}; expected {result.dtype}")
    if target.device != result.device:
        raise refusal(names, f"{name} is on {target.device}, but the inputs on {result.device}")
    axes = zip(target.shape, target.stride(), strict=True)
    if any(step == 0 and size > 1 for size, step in axes) and target.numel():
        raise refusal(names, f"{name} is broadcast, so it cannot be written")


def check_shape(
    names: str, name: str, tensor: Tensor, shape: Sequence[int], **source: Tensor
) -> None:
    """Check that `tensor` has `shape`, which follows from the one argument in `source`."""
    if shapes_differ(tensor.shape, shape):
        ((source_name, other),) = source.items()
        raise refusal(
            names,
            f"{name} has shape {tuple(tensor.shape)}, but {source_name} has shape "
            f"{tuple(other.shape)}; expected {tuple(shape)}",
        )


def check(names: str, name: str, target: Any, result: Tensor, **source: Tensor) -> None:
    """Check that `target` can hold `result`. `source` is as for check_shape()."""
    check_target(names, name, target, result)
    check_shape(names, name, target, result.shape, **source)


def check_exactly(names: str, name: str, target: Any, shape: Sequence[int], like: Tensor) -> None:
    """Check that `target` has `shape`, and the dtype and device of `like`."""
    check_tensor(names, name, target)
    if target.dtype != like.dtype or shapes_differ(target.shape, tuple(shape)):
        raise refusal(
            names,
            f"{name} is {target.dtype} of shape {tuple(target.shape)}; expected {like.dtype} of "
            f"shape {tuple(shape)}",
        )
    check_target(names, name, target, like)


def deliver(names: str, added: Collection[str] = (), /, **pairs: tuple[Any, Tensor]) -> None:
    """Store each (target, result), which must agree in dtype too. Those in `added` accumulate."""
    for name, (target, result) in pairs.items():
        check_exactly(names, name, target, result.shape, result)
    with torch.no_grad():
        for name, (target, result) in pairs.items():
            (accumulate if name in added else overwrite)(target, result)


def compute_into(
    operator: Callable[..., Any],
    names: str,
    *arguments: Any,
    converts: bool = False,
    **results: Any,
) -> None:
    """Let an operator fill `results`, which are all of its own, in order. SKIP skips one.

    Its kernel checks and writes them directly, unless the call is being watched: a trace would
    not see those writes. `converts` says that the kernel also writes other dtypes than its own.
    """
    skipped = {name: False for name, target in results.items() if target is SKIP}
    targets = {
        name: check_tensor(names, f"{{{name}}}", target)
        for name, target in results.items()
        if name not in skipped
    }
    if is_eager((*arguments, *targets.values())):
        detached = {name: target.detach() for name, target in targets.items()}
        getattr(kernels, operator.__name__)(names, *arguments, **skipped, **detached)
        return
    with torch.no_grad():
        found = operator(names, *arguments, **skipped)
    by_name = dict(zip(results, found if len(results) > 1 else [found], strict=True))
    pairs = {f"{{{name}}}": (target, by_name[name]) for name, target in targets.items()}
    if converts:
        for name, (target, result) in pairs.items():
            check_target(names, name, target, result)
            pairs[name] = target, result.to(target.dtype)
    deliver(names, **pairs)


def fill_front(*pairs: tuple[Tensor, Tensor]) -> None:
    """Like fill(), for results with fewer rows than their targets. The other rows stay."""
    with torch.no_grad():
        for target, result in pairs:
            target[: result.shape[0]] = result


def fill(*pairs: tuple[Tensor, Tensor]) -> None:
    """Copy each (target, result). Check them all first, so that a refusal changes nothing."""
    with torch.no_grad():
        for target, result in pairs:
            overwrite(target, result)


def resize_and_fill(*pairs: tuple[Tensor, Tensor]) -> None:
    """Like fill(), for targets of any shape. An empty one takes over the result's memory."""
    with torch.no_grad():
        for target, result in pairs:
            if target.numel() == 0 and target.dtype == result.dtype:
                target.set_(result)  # type: ignore[call-overload]
            else:
                target.resize_(result.shape).copy_(result)
