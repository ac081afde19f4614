"""Makes a public function one step for TorchScript, torch.fx and the profiler."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch
from torch.compiler import is_compiling

from sureops._torch import private
from sureops._torch.script import make_scriptable
from sureops._torch.source import function_from_source

Function = TypeVar("Function", bound=Callable[..., Any])


def _watched_call(wrapper: Any, /, *args: Any, **kwargs: Any) -> Any:
    # torch.fx cannot follow a body that looks at shapes or draws random numbers.
    values: list[Any] = []
    torch.fx.node.map_aggregate((args, kwargs), values.append)
    for value in values:
        if isinstance(value, torch.fx.Proxy):
            return value.tracer.create_proxy("call_function", wrapper, args, kwargs)
    if not private.is_profiling():
        return wrapper.__wrapped__(*args, **kwargs)
    with private.profiler_entry(f"sureops::{wrapper.__name__}"):
        return wrapper.__wrapped__(*args, **kwargs)


def one_step(function: Function) -> Function:
    """Let torch.fx record calls of `function` as they are, and the profiler list them."""
    parameters = inspect.signature(function).parameters.values()
    ordered = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    named = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
    arguments = ", ".join(ordered + [f"{name}={name}" for name in named])
    wrapper = function_from_source(
        "_wrapper",
        [*ordered, "*", *named] if named else ordered,
        [
            f"if _compiling() or not (_fx.{private.FX_IS_TRACING} or _profiling()):",
            f"    return _function({arguments})",
            f"return _watched_call(_wrapper, {arguments})",
        ],
        _function=function,
        _compiling=is_compiling,
        _fx=private.fx_state,
        _profiling=private.is_profiling,
        _watched_call=_watched_call,
    )
    wrapper.__code__ = wrapper.__code__.replace(co_name=function.__name__)
    wrapper.__defaults__, wrapper.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return cast(Function, functools.update_wrapper(wrapper, function))


def public(function: Function) -> Function:
    """Like one_step(), and register the function as `sureops::NAME` for scripted code."""
    wrapper = one_step(function)
    make_scriptable(wrapper, function)
    return wrapper
