"""Lets the older exporter see a call whose numbers follow the sizes of its input.

The tracer would freeze them. TorchScript, which follows them in a plain trace, is beyond that
exporter inside an autograd.Function, where old wrappers make their calls. So one operator stands
for all such calls: it takes their tensors and traced numbers in a list, and the rest as JSON.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from sureops._onnx import torchscript
from sureops._torch import private
from sureops._torch.exporters import register_symbolic

_NUMBERS: dict[str, Callable[[Any], Any]] = {"int": int, "float": float, "bool": bool, "str": str}
_operators: dict[str, Any] = {}


def _map_items(change: Callable[[str, Any], Any], operator: Any, args: Sequence[Any]) -> list[Any]:
    """Apply change(kind, item) to each argument that is given, or to its items if it is a list."""

    def changed(kind: str, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [change(kind, item) for item in value]
        return None if value is None else change(kind, value)

    parameters = private.schema_of(operator).arguments
    kinds = [torchscript.item_kind(str(parameter.type)) for parameter in parameters]
    return [changed(*pair) for pair in zip(kinds, args, strict=True)]


def _decode(call: str, fetch: Callable[[str, int], Any]) -> tuple[Any, list[Any]]:
    name, *args = json.loads(call)
    operator = _operators[name]
    return operator, _map_items(
        lambda kind, item: fetch(kind, item["at"]) if isinstance(item, dict) else item,
        operator,
        args,
    )


def _run(call: str, tensors: list[Tensor]) -> list[Tensor]:
    operator, args = _decode(
        call, lambda kind, i: tensors[i] if kind == "Tensor" else _NUMBERS[kind](tensors[i])
    )
    results = operator(*args)
    return [results] if isinstance(results, Tensor) else list(results)


def _translate(context: Any, call: Any, tensors: Any) -> Any:
    originals = context.original_node.inputsAt(1).node().inputs()
    handles = list(zip(tensors.node().inputs(), originals, strict=True))
    operator, args = _decode(
        call.node().s("value"), lambda kind, i: torchscript.Argument(kind, *handles[i])
    )
    results = torchscript.translate_arguments(private.schema_of(operator), context, args)
    return context.op("prim::ListConstruct", *results)


_LIBRARY = torch.library.Library("sureops_onnx", "DEF")
_LIBRARY.define("call(str call, Tensor[] tensors) -> Tensor[]")
_LIBRARY.impl("call", _run, "CompositeImplicitAutograd")
register_symbolic("sureops_onnx::call", _translate)


def record(operator: Any, args: Sequence[Any]) -> Any:
    tensors: list[Tensor] = []

    def encoded(kind: str, item: Any) -> Any:
        if not isinstance(item, Tensor):
            return _NUMBERS[kind](item)
        tensors.append(item)
        return {"at": len(tensors) - 1}

    _operators[str(operator)] = operator
    call = json.dumps([str(operator), *_map_items(encoded, operator, args)])
    results = torch.ops.sureops_onnx.call(call, tensors)
    return tuple(results) if len(results) > 1 else results[0]
