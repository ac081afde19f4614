"""Every place where a program names the device of a tensor, generator or checkpoint."""

import numbers
from typing import Any

import torch
from torch import Tensor
from torch.utils._device import DeviceContext, _device_constructors

from sureops.compat._cuda_as_cpu.replacing import Function, editing_arguments, replace

_STORAGE_PRIORITY = 17  # Before CUDA's 20. Two handlers may not share a number.


def mapped(device: Any) -> Any:
    """Return "cpu" for a CUDA device, and anything else as it is."""
    if isinstance(device, torch.device):
        is_cuda = device.type == "cuda"
    elif isinstance(device, str):
        is_cuda = device.partition(":")[0] == "cuda"
    else:  # An index, which is -1 if it came from `get_device()`.
        is_cuda = isinstance(device, numbers.Integral) and not isinstance(device, bool)
    return "cpu" if is_cuda else device


def with_device_keyword(function: Function) -> Function:
    def on_cpu(*args: Any, **kwargs: Any) -> Any:
        if "device" in kwargs:
            kwargs["device"] = mapped(kwargs["device"])
        if "pin_memory" in kwargs:
            kwargs["pin_memory"] = False
        return function(*args, **kwargs)

    return on_cpu


def _with_device_first(method: Function) -> Function:
    def on_cpu(self: Any, *args: Any, **kwargs: Any) -> Any:
        if "device" in kwargs:
            kwargs["device"] = mapped(kwargs["device"])
        elif args:
            args = (mapped(args[0]), *args[1:])
        return method(self, *args, **kwargs)

    return on_cpu


def _staying(_: Function) -> Function:
    def stay(self: Any, *args: Any, memory_format: Any = None, **kwargs: Any) -> Any:
        return self if memory_format is None else self.to(memory_format=memory_format)

    return stay


def _load_on_cpu(given: dict[str, Any]) -> None:
    location = given.get("map_location")
    given["map_location"] = "cpu" if location is None else mapped(location)


def _generator_class(original: Any) -> type:
    class AnyGenerator(type(original)):  # type: ignore[misc]
        """Lets the new class pass for the original, which cannot be changed in place."""

        def __eq__(cls, other: object) -> bool:
            return other is cls or (cls is Generator and other is original)

        def __hash__(cls) -> int:
            return hash(original)

        def __subclasscheck__(cls, subclass: type) -> bool:
            return type.__subclasscheck__(original if cls is Generator else cls, subclass)

        def __instancecheck__(cls, instance: object) -> bool:
            return issubclass(type(instance), cls)

    class Generator(original, metaclass=AnyGenerator):  # type: ignore[misc]
        __doc__, __module__, __qualname__ = original.__doc__, "torch", "Generator"

        def __new__(cls, device: Any = "cpu") -> Any:
            # An exact instance, since PyTorch's compilers know no subclass.
            return original.__new__(original if cls is Generator else cls, mapped(device))

    return Generator


def patch() -> None:
    # This also fills PyTorch's cache of the factories, which `with torch.device(...)` looks in.
    factories = {id(factory) for factory in (*_device_constructors(), torch.normal)}
    for module in (torch, torch.fft):
        for name, value in list(vars(module).items()):
            if id(value) in factories or (name.endswith("_like") and name[0] != "_"):
                replace(module, name, with_device_keyword)
    for name in dir(Tensor):
        if name.partition("_")[0] == "new":
            replace(Tensor, name, with_device_keyword)
    replace(Tensor, "to", _with_device_first)
    replace(torch.nn.Module, "to", _with_device_first)
    replace(DeviceContext, "__init__", _with_device_first)
    replace(torch.cuda.device, "__init__", lambda init: lambda self, device: init(self, -1))
    vars(torch)["Generator"] = _generator_class(torch.Generator)

    for owner in (Tensor, torch.UntypedStorage, torch.TypedStorage):
        replace(owner, "cuda", _staying)
        replace(owner, "pin_memory", _staying)
    torch.serialization.register_package(
        _STORAGE_PRIORITY,
        lambda storage: None,
        lambda storage, location: storage if location.startswith("cuda") else None,
    )
    replace(torch.jit, "load", editing_arguments(_load_on_cpu))
