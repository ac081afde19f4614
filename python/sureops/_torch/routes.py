"""Chooses how each call reaches its kernel.

Skipping the dispatcher when nothing would notice halves a small call's time.
"""

import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from sureops._errors import InputError
from sureops._torch import exporters, private
from sureops._torch.modes import is_eager, needs_grad
from sureops._torch.schema import Schema
from sureops._torch.source import function_from_source
from sureops._torch.traced_sizes import call_with_traced_sizes, has_traced_size

Operator = Callable[..., Any]
_PLAIN = frozenset({Tensor, torch.nn.Parameter, types.NoneType})


@dataclass(frozen=True)
class Routes:
    """The forms of one operator. Each takes all of the schema's arguments by position."""

    schema: Schema
    kernel: Operator
    recorded: Operator | None  # The kernel under autograd, if it has derivatives.
    transformed: Operator  # For torch.func.
    registered: Operator


def _dispatcher(routes: Routes) -> Operator:
    """Return a function of the call's tensors, and then all of its arguments."""
    schema, kernel, registered = routes.schema, routes.kernel, routes.registered
    recorded = routes.recorded or kernel

    def dispatch(tensors: tuple[Any, ...], *args: Any) -> Any:
        if is_compiling():
            pass
        elif is_eager(tensors) and not any(map(private.is_batched_gradient, tensors)):
            with private.profiler_entry(f"sureops::_{schema.name}"):
                return recorded(*args) if needs_grad(tensors) else kernel(*args)
        elif private.is_tracing():
            # The tracer cannot record a list of bools either.
            if "wanted" in schema.parameters or has_traced_size(schema, args):
                if exporters.is_tracing_for_onnx():
                    return exporters.record_with_sizes(registered, args)
                return call_with_traced_sizes(schema, args)
        elif private.in_func_transform() and not private.is_functionalizing():
            return routes.transformed(*args)
        return registered(*args)

    return dispatch


def _has_no_memory(tensors: Sequence[Any]) -> bool:
    """These tensors look plain. It is cheaper to look for them once a kernel has refused."""
    return any(
        isinstance(value, Tensor) and (value.is_meta or private.is_batched_gradient(value))
        for value in tensors
    )


def _only_wanted(results: Sequence[Tensor], wanted: Sequence[bool]) -> tuple[Tensor | None, ...]:
    return tuple([results[i] if wanted[i] else None for i in range(len(wanted))])


def entry_point(routes: Routes, results: Sequence[str]) -> Operator:
    """Return a function with named parameters, and the commonest route written out in it."""
    schema = routes.schema
    kinds = {name: kind for name, kind in schema.parameters.items() if name != "wanted"}
    parameters = [f"{name}={False if kind == 'bool' else None}" for name, kind in kinds.items()]
    parameters += [f"{result}=True" for result in results]
    singles = [name for name, kind in kinds.items() if kind in ("Tensor", "Tensor?")]
    lists = [name for name, kind in kinds.items() if kind == "Tensor[]"]
    tensors = f"({''.join([f'{name}, ' for name in singles] + [f'*{name}, ' for name in lists])})"
    are_plain = [f"type({name}) in _PLAIN" for name in singles]
    are_plain += [f"_PLAIN.issuperset(map(type, {name}))" for name in lists]

    skips = "wanted" in schema.parameters
    arguments = ", ".join(schema.parameters)
    finish = "return _only_wanted({}, wanted)" if skips else "return {}"
    require_grad = [f"{name} is not None and {name}.requires_grad" for name in singles]
    require_grad += [f"_needs_grad({name})" for name in lists]
    is_recorded = f"({' or '.join(require_grad)}) and _grad_enabled() or _forward_mode()"
    direct = f"(_recorded if {is_recorded} else _kernel)" if routes.recorded else "_kernel"
    body = [
        f"wanted = [{', '.join(results)}]" if skips else "",
        "if not (_compiling() or _modes() or _tracing() or _transformed() or _profiling()):",
        f"    if {' and '.join(are_plain)}:",
        "        try:",
        f"            {finish.format(f'{direct}({arguments})')}",
        "        except _InputError:",
        f"            if not _has_no_memory({tensors}): raise",
        finish.format(f"_dispatch({tensors}, {arguments})"),
    ]
    function: Operator = function_from_source(
        schema.name,
        parameters,
        body,
        _PLAIN=_PLAIN,
        _InputError=InputError,
        _compiling=is_compiling,
        _modes=private.dispatch_mode_count,
        _tracing=private.is_tracing,
        _transformed=private.in_func_transform,
        _profiling=private.is_profiling,
        _needs_grad=needs_grad,
        _grad_enabled=torch.is_grad_enabled,
        _forward_mode=private.in_forward_mode,
        _has_no_memory=_has_no_memory,
        _only_wanted=_only_wanted,
        _kernel=routes.kernel,
        _recorded=routes.recorded,
        _dispatch=_dispatcher(routes),
    )
    return function
