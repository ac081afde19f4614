"""Calls with tensors on a device that has no kernels, or is not the current one."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from sureops import _C
from sureops._errors import refusal
from sureops._torch.cuda import device_path, is_current
from sureops._torch.self_check import has_failed
from sureops._warnings import warn

_warned: set[str] = set()


def common_device(names: str, arguments: Iterable[tuple[str, Any]]) -> torch.device | None:
    """Return the one device of the tensors among the named `arguments`, or refuse them."""
    owner, device = "", None
    for name, value in arguments:
        for tensor in value if isinstance(value, (list, tuple)) else (value,):
            if not isinstance(tensor, Tensor):
                continue
            if device is None:
                owner, device = name, tensor.device
            if tensor.device != device:
                raise refusal(
                    names,
                    f"{{{name}}} is on {tensor.device}, but {{{owner}}} is on {device}; "
                    "use one device",
                )
    return device


def _to_cpu(value: Any, copies: dict[int, Tensor]) -> Any:
    """A tensor that is given twice is copied once, so that an update in place stays one."""
    if isinstance(value, (list, tuple)):
        return [_to_cpu(item, copies) for item in value]
    if not isinstance(value, Tensor):
        return value
    if id(value) not in copies:
        copies[id(value)] = value.detach().cpu()
    return copies[id(value)]


def _warn_once(operator: str, device: torch.device) -> None:
    reason = device_path(device)[1] or f"{operator} has no CUDA kernels"
    if reason not in _warned:
        _warned.add(reason)
        message = f"sureops runs tensors on {device} through the CPU, since {reason}"
        warn(message, RuntimeWarning)


def run_elsewhere(kernel: Callable[..., Any], operator: str, arguments: tuple[Any, ...]) -> Any:
    """Run a C operator with its GPU current, or else on CPU copies of its tensors."""
    names, *values = arguments
    parameters, family = _C.OPERATORS[operator], _C.FAMILIES[operator]
    described = [
        (name, kind, value) for (name, kind), value in zip(parameters, values, strict=True)
    ]
    device = common_device(names, [(n, v) for n, kind, v in described if kind != "host input"])
    for name, _, value in described:
        items = value if isinstance(value, (list, tuple)) else (value,)
        if any(isinstance(item, Tensor) and item.is_meta for item in items):
            raise refusal(names, f"{{{name}}} is on meta, so it has no values to read")
    if device is not None and device.type == "cuda" and not is_current(device.index):
        # PyTorch must do the switch: its allocator would undo ours, and going back with
        # cudaSetDevice() takes memory for a context on a GPU that may be unused.
        with torch.cuda.device(device):
            return kernel(*arguments)
    if device is not None and device.type != "cpu" and not has_failed(device.index, family):
        _warn_once(names.partition(" ")[0], device)

    copies: dict[int, Tensor] = {}
    results = kernel(names, *[_to_cpu(value, copies) for value in values])
    targets = [value for _, kind, value in described if kind == "output"]
    moved = [
        _move_back(result, target, device)
        for result, target in zip(
            results if len(targets) > 1 else (results,), targets, strict=False
        )
    ]
    return tuple(moved) if len(moved) > 1 else next(iter(moved), None)


def _move_back(result: Tensor | None, target: Any, device: torch.device | None) -> Tensor | None:
    if result is None:
        return None
    if not isinstance(target, Tensor):
        return result.to(device)
    target.data.copy_(result)
    return target
