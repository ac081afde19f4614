"""Lets TorchScript call a function whose body it could not compile."""

import functools
import inspect
import linecache
import types
import typing
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from sureops.torch._operator import LIBRARY

Function = TypeVar("Function", bound=Callable[..., Any])


def _spell(annotation: Any, *, for_schema: bool) -> str:
    """Write a type as an operator schema does, or as TorchScript source does."""
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    parts = [_spell(member, for_schema=for_schema) for member in members]
    inner = ", ".join(parts)
    if origin is tuple:
        return f"({inner})" if for_schema else f"Tuple[{inner}]"
    if origin is list:
        return f"{inner}[]" if for_schema else f"List[{inner}]"
    if origin in (types.UnionType, typing.Union):
        if members[1:] == (types.NoneType,):
            return f"{parts[0]}?" if for_schema else f"Optional[{parts[0]}]"
        if for_schema and members[-1] is types.NoneType:  # Or it could have no default.
            return f"Union({', '.join(parts[:-1])})?"
        return f"Union({inner})" if for_schema else f"Union[{inner}]"
    return "None" if annotation is types.NoneType and not for_schema else str(annotation.__name__)


def _signature(function: Callable[..., Any], *, for_schema: bool) -> str:
    signature = inspect.signature(function)
    parameters = []
    for parameter in signature.parameters.values():
        kind = _spell(parameter.annotation, for_schema=for_schema)
        text = f"{kind} {parameter.name}" if for_schema else f"{parameter.name}: {kind}"
        if parameter.default is not parameter.empty:
            text += f"={parameter.default!r}".replace("'", '"')
        parameters.append(text)
    result = _spell(signature.return_annotation, for_schema=for_schema)
    return f"{function.__name__}({', '.join(parameters)}) -> {result}"


def define_composite(library: torch.library.Library, function: Callable[..., Any]) -> None:
    """Register an annotated function as an operator that is differentiated through its body."""
    # CONSERVATIVE, or TorchScript drops a call that is made only for its `out`.
    name = library.define(_signature(function, for_schema=True), alias_analysis="CONSERVATIVE")
    library.impl(name, function, "CompositeImplicitAutograd")


@functools.cache
def _stub(function: Callable[..., Any]) -> Any:
    """Return a function with the same signature that only calls the registered operator."""
    name, arguments = function.__name__, ", ".join(inspect.signature(function).parameters)
    source = (
        f"def {_signature(function, for_schema=False)}:\n"
        f"    return torch.ops.sureops.{name}({arguments})\n"
    )
    # TorchScript reads a function's source, and finds it here.
    path = f"<sureops.torch.{name}>"
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    scope = {**vars(typing), "__name__": "sureops.torch", "torch": torch, "Tensor": torch.Tensor}
    exec(compile(source, path, "exec"), scope)
    return scope[name]


def scriptable(function: Function) -> Function:
    """Register a public function as `sureops::NAME`, which scripted code then calls instead."""
    define_composite(LIBRARY, function)
    function.__prepare_scriptable__ = lambda: _stub(function)  # type: ignore[attr-defined]
    return function
