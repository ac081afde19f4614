"""Lets TorchScript call a function whose body it could not compile."""

import functools
import inspect
import linecache
import types
import typing
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.jit import annotations

from sureops._torch import exporters
from sureops._torch.operator import LIBRARY
from sureops._torch.schema import spell


def _for_source(annotation: Any) -> str:
    """Write a type as TorchScript source does."""
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    parts = [_for_source(member) for member in members]
    if origin is tuple:
        return f"Tuple[{', '.join(parts)}]"
    if origin in (list, Sequence):
        return f"List[{parts[0]}]"
    if origin in (types.UnionType, typing.Union):
        return f"Optional[{parts[0]}]" if parts[1:] == ["None"] else f"Union[{', '.join(parts)}]"
    return "None" if annotation is types.NoneType else str(annotation.__name__)


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """TorchScript has no generators, so scripted code draws from the global one."""
    return [p for p in inspect.signature(function).parameters.values() if p.name != "rng"]


def _declare(parameter: inspect.Parameter, *, for_schema: bool) -> str:
    name, default = parameter.name, parameter.default
    if isinstance(default, tuple):  # TorchScript allows no list as a default.
        kind, count = type(default[0]).__name__, len(default)
        if for_schema:
            return f"{kind}[{count if kind == 'int' else ''}] {name}={list(default)}"
        if len(set(default)) == 1:  # One number then stands for all.
            return f"{name}: BroadcastingList{count}[{kind}] = {default[0]}"
        return f"{name}: Tuple[{', '.join([kind] * count)}] = {default}"
    kind = (spell if for_schema else _for_source)(parameter.annotation)
    text = f"{kind} {name}" if for_schema else f"{name}: {kind}"
    if default is parameter.empty:
        return text
    return text + f"={float(default) if kind == 'float' else default!r}".replace("'", '"')


def _signature(function: Callable[..., Any], *, for_schema: bool) -> str:
    parameters = [_declare(p, for_schema=for_schema) for p in _parameters(function)]
    keyword_only = [p.kind is p.KEYWORD_ONLY for p in _parameters(function)]
    if for_schema and any(keyword_only):
        parameters.insert(keyword_only.index(True), "*")
    result = (spell if for_schema else _for_source)(inspect.signature(function).return_annotation)
    return f"{function.__name__}({', '.join(parameters)}) -> {result}"


def implement_composite(
    library: torch.library.Library, name: str, function: Callable[..., Any]
) -> None:
    """A trace records what the function calls, so an exporter need not know the operator itself."""
    library.impl(name, function, "CompositeImplicitAutograd")
    library.impl(name, torch.library.fallthrough_kernel, "Tracer")


def define_composite(library: torch.library.Library, function: Callable[..., Any]) -> None:
    """Register an annotated function as an operator that is differentiated through its body."""
    # CONSERVATIVE, or TorchScript drops a call that is made only for its `out`.
    name = library.define(_signature(function, for_schema=True), alias_analysis="CONSERVATIVE")
    implement_composite(library, name, function)


@functools.cache
def _stub(function: Callable[..., Any]) -> Any:
    """Return a function with the same signature that only calls the registered operator."""
    name = function.__name__
    arguments = ", ".join(f"{p.name}={p.name}" for p in _parameters(function))
    source = (
        f"def {_signature(function, for_schema=False)}:\n"
        f"    return torch.ops.sureops.{name}({arguments})\n"
    )
    # TorchScript reads a function's source, and finds it here.
    path = f"<sureops.torch.{name}>"
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    scope = {**vars(annotations), **vars(typing), "torch": torch, "Tensor": torch.Tensor}
    scope["__name__"] = "sureops.torch"
    exec(compile(source, path, "exec"), scope)
    return scope[name]


def make_scriptable(wrapper: Any, function: Callable[..., Any]) -> None:
    """Register `function` as `sureops::NAME`, which scripted code calls in place of `wrapper`."""
    define_composite(LIBRARY, function)
    exporters.announce(getattr(torch.ops.sureops, function.__name__).default, scripted_only=True)
    wrapper.__prepare_scriptable__ = lambda: _stub(function)
