"""Makes PyTorch answer a request for a CUDA device with the CPU.

Attributes are replaced. A TorchFunctionMode would be off in other threads and in backward passes,
would miss the tensor types and storages, and would slow every operation.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.jit._builtins import _find_builtin, _register_builtin
from torch.utils._device import DeviceContext, _device_constructors

Function = Callable[..., Any]

_CUDA_ANSWERS = {
    "is_available": False,  # Which turns off DataParallel, autocast, GradScaler and pinning.
    "device_count": 0,
    "current_device": 0,
    "set_device": None,
    "synchronize": None,
    "empty_cache": None,
    "memory_allocated": 0,
    "memory_cached": 0,
    "memory_reserved": 0,
    "max_memory_allocated": 0,
    "max_memory_cached": 0,
    "max_memory_reserved": 0,
    "reset_accumulated_memory_stats": None,
    "reset_max_memory_allocated": None,
    "reset_max_memory_cached": None,
    "reset_peak_memory_stats": None,
}
_TENSOR_TYPES = (
    "BFloat16",
    "Bool",
    "Byte",
    "Char",
    "Double",
    "Float",
    "Half",
    "Int",
    "Long",
    "Short",
)
_STORAGE_PRIORITY = 17  # Before CUDA's 20. Two handlers may not share a number.


def _replace(owner: Any, name: str, wrap: Callable[[Function], Function]) -> None:
    original = getattr(owner, name)
    replacement = functools.wraps(original)(wrap(original))
    if not isinstance(owner, type):
        replacement.__module__, replacement.__qualname__ = owner.__name__, name  # For pickle.
        if operator := _find_builtin(original):
            _register_builtin(replacement, operator)  # Or TorchScript would compile the wrapper.
    setattr(owner, name, replacement)


def _mapped(device: Any) -> Any:
    if isinstance(device, torch.device):
        is_cuda = device.type == "cuda"
    elif isinstance(device, str):
        is_cuda = device.partition(":")[0] == "cuda"
    else:
        is_cuda = isinstance(device, int) and not isinstance(device, bool)
    return "cpu" if is_cuda else device


def _with_device_keyword(function: Function) -> Function:
    def on_cpu(*args: Any, **kwargs: Any) -> Any:
        if "device" in kwargs:
            kwargs["device"] = _mapped(kwargs["device"])
        return function(*args, **kwargs)

    return on_cpu


def _with_device_first(method: Function) -> Function:
    def on_cpu(self: Any, *args: Any, **kwargs: Any) -> Any:
        if "device" in kwargs:
            kwargs["device"] = _mapped(kwargs["device"])
        elif args:
            args = (_mapped(args[0]), *args[1:])
        return method(self, *args, **kwargs)

    return on_cpu


def _with_cpu_type_names(function: Function) -> Function:
    def rename(value: Any) -> Any:
        return value.replace("torch.cuda.", "torch.") if isinstance(value, str) else value

    return lambda *args, **kwargs: function(
        *map(rename, args), **{key: rename(value) for key, value in kwargs.items()}
    )


def _staying(_: Function) -> Function:
    def stay(self: Any, *args: Any, memory_format: Any = None, **kwargs: Any) -> Any:
        return self if memory_format is None else self.to(memory_format=memory_format)

    return stay


def _answering(answer: Any) -> Callable[[Function], Function]:
    return lambda _: lambda *args, **kwargs: answer


def _with_integers(histc: Function) -> Function:
    def count(input: Tensor, *args: Any, out: Tensor | None = None, **kwargs: Any) -> Any:
        if input.is_floating_point() or input.is_complex():
            return histc(input, *args, **kwargs, **({} if out is None else {"out": out}))
        counts = histc(input.double(), *args, **kwargs).to(input.dtype)
        return counts if out is None else out.resize_(counts.shape).copy_(counts)

    return count


def _patch_devices() -> None:
    # This also fills PyTorch's cache with the originals, which `with torch.device(...)` looks for.
    factories = {id(factory) for factory in (*_device_constructors(), torch.normal)}
    for module in (torch, torch.fft):
        for name, value in list(vars(module).items()):
            if id(value) in factories or (name.endswith("_like") and name[0] != "_"):
                _replace(module, name, _with_device_keyword)
    for name in dir(Tensor):
        if name.startswith("new_"):
            _replace(Tensor, name, _with_device_keyword)
    _replace(Tensor, "to", _with_device_first)
    _replace(torch.nn.Module, "to", _with_device_first)
    _replace(DeviceContext, "__init__", _with_device_first)
    _replace(torch.cuda.device, "__init__", lambda init: lambda self, device: init(self, -1))


def patch(_torch: object) -> None:
    _patch_devices()
    for owner in (Tensor, torch.UntypedStorage, torch.TypedStorage):
        _replace(owner, "cuda", _staying)
        _replace(owner, "pin_memory", _staying)
    torch.serialization.register_package(
        _STORAGE_PRIORITY,
        lambda storage: None,
        lambda storage, location: storage if location.startswith("cuda") else None,
    )
    for name in _TENSOR_TYPES:
        setattr(torch.cuda, f"{name}Tensor", getattr(torch, f"{name}Tensor"))
    _replace(Tensor, "type", _with_cpu_type_names)
    _replace(torch, "set_default_tensor_type", _with_cpu_type_names)
    for name, answer in _CUDA_ANSWERS.items():
        if hasattr(torch.cuda, name):
            _replace(torch.cuda, name, _answering(answer))
    _replace(torch, "histc", _with_integers)
    _replace(Tensor, "histc", _with_integers)
