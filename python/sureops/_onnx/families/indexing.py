"""include/sureops/indexing.h."""

import operator

from sureops._onnx.families.scatter import widened
from sureops._onnx.graph import Graph, Value
from sureops._onnx.registry import translates


@translates("_index_sort")
def index_sort(g: Graph, inputs: Value) -> tuple[Value, Value]:
    order = inputs.long().argsort()
    return inputs[order], order


@translates("_sampled_op")
def sampled_op(
    g: Graph,
    left: Value,
    right: Value,
    left_index: Value | None,
    right_index: Value | None,
    op: str,
) -> Value:
    a = left if left_index is None else left[left_index]
    b = right if right_index is None else right[right_index]
    result: Value = getattr(operator, "truediv" if op == "div" else op)(widened(a), widened(b))
    return result.to(left.dtype)
