"""An operator's parameters and results, read from its C declaration or from annotations."""

import inspect
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sureops import _C

# A tensor may always be None here, so that the C library is the one to say which are needed.
_TYPES = {
    "input": "Tensor?",
    "host input": "Tensor?",
    "input list": "Tensor[]",
    "integer": "SymInt",
    "optional integer": "SymInt?",
    "real": "float",
    "flag": "bool",
    "choice": "str",
    "integer list": "SymInt[]",
    "real list": "float[]",
}


@dataclass(frozen=True)
class Schema:
    """`parameters` maps names to types as PyTorch spells them, and starts with `names`."""

    name: str
    parameters: dict[str, str]
    results: tuple[str, ...]
    returns: str
    on_any_device: frozenset[str]

    def __str__(self) -> str:
        parameters = ", ".join(f"{kind} {name}" for name, kind in self.parameters.items())
        return f"({parameters}) -> {self.returns}"


def spell(annotation: Any, integer: str = "int") -> str:
    """Write a Python type as an operator's schema does."""
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    parts = [spell(member, integer) for member in members if member is not types.NoneType]
    if origin is tuple:
        return f"({', '.join(parts)})"
    if origin in (list, Sequence):
        return f"{parts[0]}[]"
    if origin in (types.UnionType, typing.Union):
        spelled = parts[0] if len(parts) == 1 else f"Union({', '.join(parts)})"
        return f"{spelled}?" if types.NoneType in members else spelled
    return integer if annotation is int else str(annotation.__name__)


def from_header(name: str, extra: Mapping[str, Any]) -> Schema:
    """Describe `sure_NAME`. The `extra` parameters, with their Python types, follow its own."""
    declared = _C.OPERATORS[name]
    results = tuple(result for result, kind in declared if kind == "output")
    parameters = {
        "names": "str",
        **{parameter: _TYPES[kind] for parameter, kind in declared if kind != "output"},
        **{parameter: spell(kind) for parameter, kind in extra.items()},
    }
    returns = ", ".join(["Tensor"] * len(results))
    on_host = frozenset(parameter for parameter, kind in declared if kind == "host input")
    return Schema(name, parameters, results, f"({returns})" if results[1:] else returns, on_host)


def from_annotations(
    kernel: Callable[..., Any], results: Sequence[str], on_any_device: Sequence[str]
) -> Schema:
    """Describe a Python function, under its name without leading underscores."""
    signature = inspect.signature(kernel)
    parameters = {name: spell(p.annotation, "SymInt") for name, p in signature.parameters.items()}
    returns = spell(signature.return_annotation)
    name = kernel.__name__.lstrip("_")
    return Schema(name, parameters, tuple(results), returns, frozenset(on_any_device))


def parameters_of(rule: Callable[..., Any] | None) -> tuple[str, ...]:
    return rule.__code__.co_varnames[: rule.__code__.co_argcount] if rule else ()


def by_name(rule: Callable[..., Any], schema: Schema) -> Callable[[Sequence[Any]], Any]:
    """Return a function of all of an operator's arguments, which gives `rule` those it names."""
    order = list(schema.parameters)
    unknown = set(parameters_of(rule)) - set(order)
    if unknown:
        raise TypeError(f"{rule.__name__} asks for {sorted(unknown)}; {schema.name} has {order}")
    positions = [order.index(name) for name in parameters_of(rule)]
    return lambda args: rule(*[args[i] for i in positions])
