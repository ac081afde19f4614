"""The graph of the exporter that is built on torch.export."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from onnxscript import ir

from sureops._onnx import registry
from sureops._onnx.graph import DATA_TYPES, Graph, UnsupportedError, Value
from sureops._torch import private

_DTYPES = {number: dtype for dtype, number in DATA_TYPES.items()}
_numbers = itertools.count()


def _new_value(dtype: torch.dtype, rank: int) -> Any:
    """Names must differ throughout a model, loops included, which the exporter does not see to."""
    kind, shape = ir.TensorType(ir.DataType(DATA_TYPES[dtype])), ir.Shape([None] * rank)
    return ir.Value(name=f"sureops_{next(_numbers)}", type=kind, shape=shape)


class _Graph(Graph):
    def __init__(self) -> None:
        self._nodes, opset = private.onnx_recorder()
        super().__init__(opset)

    def _add(
        self, op: str, inputs: Sequence[Value], outputs: list[Any], attributes: Any
    ) -> list[Any]:
        handles = [value.handle for value in inputs]
        attributes, name = ir.convenience.convert_attributes(attributes), f"node_{outputs[0].name}"
        self._nodes.append(
            ir.Node("", op, handles, attributes, outputs=outputs, version=self.opset, name=name)
        )
        return outputs

    def _node(
        self,
        op: str,
        inputs: Sequence[Value],
        dtypes: Sequence[torch.dtype],
        rank: int,
        attributes: dict[str, Any],
    ) -> Sequence[Any]:
        if op == "Constant":
            attributes = {"value": ir.tensor(attributes["value"].numpy())}
        return self._add(op, inputs, [_new_value(dtype, rank) for dtype in dtypes], attributes)

    def _loop(
        self, count: Value, state: Sequence[Value], body: Callable[..., Sequence[Value]]
    ) -> Sequence[Any]:
        going = self.value(True, torch.bool)
        inputs = [_new_value(value.dtype, value.rank) for value in (count, going, *state)]
        outside, self._nodes = self._nodes, []
        results = body(*inputs)
        outputs = [result.handle for result in results]
        graph = ir.Graph(inputs, outputs, nodes=self._nodes, name=f"loop_{next(_numbers)}")
        self._nodes = outside
        finals = [
            _new_value(x.dtype, x.rank + (i >= len(state))) for i, x in enumerate(results[1:])
        ]
        return self._add("Loop", [count, going, *state], finals, {"body": graph})

    def read(self, argument: Any) -> Any:
        if isinstance(argument, (list, tuple)):
            return [self.read(item) for item in argument]
        if not isinstance(argument, ir.Value):
            return argument
        given: Any = argument
        if given.dtype not in _DTYPES:
            raise UnsupportedError(f"with the dtype {given.dtype}")
        return Value(self, given, _DTYPES[given.dtype], len(given.shape))


def translate(schema: Any, *arguments: Any) -> Any:
    graph = _Graph()
    names = [parameter.name for parameter in schema.arguments]
    given = dict(zip(names, arguments, strict=True))
    results = registry.translate(graph, schema.name, names, lambda name: graph.read(given[name]))
    handles = [result.handle for result in results]
    return handles if len(handles) > 1 else handles[0]
