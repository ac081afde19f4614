"""Replaces a function of PyTorch so that the code which identifies it still does."""

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling
from torch.jit._builtins import _find_builtin, _register_builtin
from torch.overrides import handle_torch_function, has_torch_function

Function = Callable[..., Any]


class _Builtin:
    """Takes the place of a function that is written in C.

    `__torch_function__` is told which function was called, and looks it up in a table that may have
    been filled before the replacement or after. So this equals the original. Like the original, and
    unlike a Python function, it gains no `self` when a class holds it.
    """

    def __init__(self, original: Function, replacement: Function) -> None:
        functools.update_wrapper(self, original)
        self._original, self._replacement = original, replacement

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._replacement(*args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._original

    def __hash__(self) -> int:
        return hash(self._original)

    def __repr__(self) -> str:
        return repr(self._original)

    def __reduce__(self) -> str:
        return str(vars(self)["__qualname__"])


class _BuiltinFunction(_Builtin):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # PyTorch would name the original, which fails a subclass's `func is torch.zeros_like`.
        if args and _is_overriding(args[0]):
            return handle_torch_function(self, (*args, *kwargs.values()), *args, **kwargs)
        return self._replacement(*args, **kwargs)


class _BuiltinMethod(_Builtin):
    __name__: str

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # Dynamo traces `x.to(...)`, but no longer knows the original as `Tensor.to(x, ...)`.
        if is_dynamo_compiling() and type(args[0]) is torch.Tensor:
            return getattr(args[0], self.__name__)(*args[1:], **kwargs)
        return self._replacement(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        return getattr, (torch.Tensor, self.__name__)


def _is_overriding(value: object) -> bool:
    is_tensor_like = type(value) is not torch.Tensor and hasattr(value, "__torch_function__")
    return is_tensor_like and has_torch_function((value,))


def replace(owner: Any, name: str, wrap: Callable[[Function], Function]) -> None:
    """Set `owner.name` to `wrap(owner.name)`."""
    original = getattr(owner, name)
    is_method = isinstance(owner, type)
    replacement: Any
    if inspect.isbuiltin(original):
        replacement = _BuiltinFunction(original, wrap(original))
    elif inspect.ismethoddescriptor(original):
        replacement = _BuiltinMethod(original, wrap(original))
    else:
        replacement = functools.wraps(original)(wrap(original))
    if not is_method:
        replacement.__module__, replacement.__qualname__ = owner.__name__, name  # For pickle.
        if operator := _find_builtin(original):
            _register_builtin(replacement, operator)  # Or TorchScript would compile the wrapper.
    setattr(owner, name, replacement)


def answer(owner: Any, name: str, function: Callable[[], Any]) -> None:
    """Make `owner.name` return `function()` whatever its arguments, if this PyTorch has it."""
    if hasattr(owner, name):
        replace(owner, name, lambda _: lambda *args, **kwargs: function())


def nothing(*args: Any, **kwargs: Any) -> None:
    return None


def editing_arguments(edit: Callable[[dict[str, Any]], None]) -> Callable[[Function], Function]:
    """Return a `wrap` that lets `edit` change a call's arguments, by name however they came."""

    def wrap(function: Function) -> Function:
        names = list(inspect.signature(function).parameters)

        def edited(*args: Any, **kwargs: Any) -> Any:
            given = dict(zip(names, args, strict=False))
            if len(args) > len(names) or not given.keys().isdisjoint(kwargs):
                return function(*args, **kwargs)  # It words the error.
            given |= kwargs
            edit(given)
            positional = [given.pop(name) for name in names[: len(args)]]
            return function(*positional, **given)

        return edited

    return wrap
