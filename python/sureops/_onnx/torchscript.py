"""The graph of the exporter that is built on TorchScript: torch.onnx.export(dynamo=False)."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from sureops._onnx import registry
from sureops._onnx.graph import DATA_TYPES, Graph, UnsupportedError, Value

_SUFFIXES = {int: "i", tuple: "i", float: "f", str: "s", Tensor: "t"}
_NUMBERS = {"int": torch.int64, "float": torch.float64, "bool": torch.bool}


@dataclasses.dataclass
class Argument:
    kind: str  # Its type in the schema.
    handle: Any
    original: Any  # The same value in the traced graph, where more is known of its type.


def item_kind(kind: str) -> str:
    """Return "int" for "Optional[int]" and for "List[int]"."""
    return kind.rpartition("[")[2].rstrip("]")


def _described(handle: Any) -> tuple[Any, Any]:
    """Return a value's dtype and rank, each None if unknown."""
    kind = handle.type()
    return (kind.dtype(), kind.dim()) if isinstance(kind, torch.TensorType) else (None, None)


def _describe(handle: Any, dtype: torch.dtype, rank: int) -> Any:
    """Fill in what the exporter's inference has not found, since its later passes need it."""
    if _described(handle) != (dtype, rank):
        handle.setType(torch.TensorType.get().with_dtype(dtype).with_sizes([None] * rank))
    return handle


class _Graph(Graph):
    def __init__(self, context: Any) -> None:
        super().__init__(context.opset)
        self._context = context

    def _node(
        self,
        op: str,
        inputs: Sequence[Value],
        dtypes: Sequence[torch.dtype],
        rank: int,
        attributes: dict[str, Any],
    ) -> Sequence[Any]:
        named = {f"{name}_{_SUFFIXES[type(value)]}": value for name, value in attributes.items()}
        handles = [value.handle for value in inputs]
        made = self._context.op(op, *handles, outputs=len(dtypes), **named)
        results = zip(made if len(dtypes) > 1 else [made], dtypes, strict=True)
        return [_describe(handle, dtype, rank) for handle, dtype in results]

    def _loop(
        self, count: Value, state: Sequence[Value], body: Callable[..., Sequence[Value]]
    ) -> Sequence[Any]:
        inputs, outside = (count, self.value(True, torch.bool), *state), self._context
        node = outside.op("Loop", *[value.handle for value in inputs]).node()
        block = node.addBlock()
        self._context = dataclasses.replace(outside, block=block)
        results = body(*[_describe(block.addInputToBlock(), x.dtype, x.rank) for x in inputs])
        self._context = outside
        for result in results:
            block.registerOutput(result.handle)
        while node.outputsSize() < len(results) - 1:
            node.addOutput()
        finals = enumerate(zip(node.outputs(), results[1:], strict=True))
        return [_describe(h, x.dtype, x.rank + (i >= len(state))) for i, (h, x) in finals]

    def read(self, argument: Any) -> Any:
        if isinstance(argument, list):
            return [self.read(item) for item in argument]
        if not isinstance(argument, Argument):
            return argument
        handle, original, kind = argument.handle, argument.original, item_kind(argument.kind)
        node, is_list = handle.node(), "List[" in argument.kind
        if node.mustBeNone():
            return None
        if node.kind() == "prim::ListConstruct":
            items = original.node() if original.node().kind() == node.kind() else node
            pairs = zip(node.inputs(), items.inputs(), strict=True)
            return self.read([Argument(kind, *pair) for pair in pairs])
        if kind != "Tensor" and node.kind() == "onnx::Constant":
            if kind == "str":
                return node.s("value")
            numbers = node.t("value").to(_NUMBERS[kind])
            return numbers.flatten().tolist() if is_list else numbers.item()
        if is_list:
            raise UnsupportedError("with a list that the graph computes as a whole")

        found = zip(_described(handle), _described(original), strict=True)
        dtype, rank = (traced if inferred is None else inferred for inferred, traced in found)
        if kind != "Tensor":
            number = Value(self, handle, dtype, 0).to(_NUMBERS[kind])
            return number if rank == 0 else number.reshape()
        if dtype is None or rank is None:
            raise UnsupportedError("where a tensor's dtype or rank is unknown; use dynamo=True")
        if dtype not in DATA_TYPES:
            raise UnsupportedError(f"with the dtype {dtype}")
        return Value(self, handle, dtype, rank)


def translate_arguments(schema: Any, context: Any, arguments: Sequence[Any]) -> list[Any]:
    """Each argument is an Argument, a constant, or a list of those."""
    graph, names = _Graph(context), [parameter.name for parameter in schema.arguments]
    given = dict(zip(names, arguments, strict=False))

    def read(name: str) -> Any:
        value = graph.read(given[name])
        # Scripted code holds the public function, whose write to `out` this graph cannot show.
        if name == "out" and value is not None and len(given[name].original.uses()) > 1:
            raise UnsupportedError("from scripted code that uses `out` again; use the result")
        return value

    return [result.handle for result in registry.translate(graph, schema.name, names, read)]


def translate(schema: Any, context: Any, *handles: Any) -> Any:
    kinds = [str(parameter.type) for parameter in schema.arguments]
    arguments = list(map(Argument, kinds, handles, context.original_node.inputs()))
    results = translate_arguments(schema, context, arguments)
    return tuple(results) if len(results) > 1 else results[0]
