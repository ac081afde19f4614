"""Keeps torch.jit.trace from freezing a size.

While tracing, `x.size(0)` is a tensor, and PyTorch's own operators follow it. A custom operator
would read its value once. So such a call goes through TorchScript, which converts it on each run.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from sureops._torch.schema import Schema

_numbers = itertools.count()


def _expression(kind: str, value: Any, tensors: list[Tensor]) -> str:
    """Write `value` in TorchScript. A tensor becomes a parameter, and is added to `tensors`."""
    if kind.endswith("[]") and isinstance(value, (list, tuple)):
        return f"[{', '.join(_expression(kind[:-2], item, tensors) for item in value)}]"
    if value is None:
        return "None"
    kind = kind.rstrip("?").replace("SymInt", "int")
    if isinstance(value, Tensor):
        tensors.append(value)
        name = f"tensor{len(tensors) - 1}"
        if kind == "float":
            return f"float({name}.double())"  # Or the optimiser leaves an integer in its place.
        return name if kind == "Tensor" else f"{kind}({name})"
    if kind == "float":
        return f"float({str(float(value))!r})"  # Infinity has no literal.
    return repr({"int": int, "bool": bool, "str": str}[kind](value))


@functools.cache
def _compiled(parameters: str, call: str) -> Any:
    """The cache also keeps the function alive: a trace refers to it, but does not own it."""
    name = f"with_sizes_{next(_numbers)}"
    return getattr(
        torch.jit.CompilationUnit(f"def {name}({parameters}):\n    return {call}\n"), name
    )


def has_traced_size(schema: Schema, args: Sequence[Any]) -> bool:
    return any(
        isinstance(item, Tensor)
        for kind, value in zip(schema.parameters.values(), args, strict=True)
        if "Tensor" not in kind
        for item in (value if isinstance(value, (list, tuple)) else (value,))
    )


def call_with_traced_sizes(schema: Schema, args: Sequence[Any]) -> Any:
    tensors: list[Tensor] = []
    pairs = zip(schema.parameters.values(), args, strict=True)
    arguments = ", ".join(_expression(kind, value, tensors) for kind, value in pairs)
    parameters = ", ".join(f"tensor{i}: Tensor" for i in range(len(tensors)))
    return _compiled(parameters, f"torch.ops.sureops._{schema.name}({arguments})")(*tensors)
