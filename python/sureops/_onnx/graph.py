"""Builds ONNX nodes in the notation of tensors, whichever exporter takes them.

A Value knows its dtype and rank, but none of its sizes. A Python number beside one takes its dtype.
"""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

import torch
from torch import Tensor

LOWEST_OPSET = 11
# The numbers of TensorProto.DataType.
DATA_TYPES = {
    torch.float32: 1,
    torch.uint8: 2,
    torch.int8: 3,
    torch.int16: 5,
    torch.int32: 6,
    torch.int64: 7,
    torch.bool: 9,
    torch.float16: 10,
    torch.float64: 11,
    torch.bfloat16: 16,
}
_END = 2**63 - 1


class UnsupportedError(Exception):
    """Its text continues the sentence "NAME cannot be exported to ONNX"."""


def compute_type(*values: Value | None) -> torch.dtype:
    """Return float64 if any of the values has it, else float32."""
    is_wide = any(value is not None and value.dtype == torch.float64 for value in values)
    return torch.float64 if is_wide else torch.float32


def distance_type(*clouds: Value) -> torch.dtype:
    """As compute_type(), but integers count as float64."""
    is_integer = any(not cloud.dtype.is_floating_point for cloud in clouds)
    return torch.float64 if is_integer else compute_type(*clouds)


def index_type(int32: bool) -> torch.dtype:
    return torch.int32 if int32 else torch.int64


@dataclass(frozen=True, eq=False)
class Value:
    graph: Graph
    handle: Any  # The exporter's own object.
    dtype: torch.dtype
    rank: int

    def _not_known(self) -> NoReturn:
        raise UnsupportedError("with a setting that depends on the input; pass a Python number")

    __bool__ = __index__ = __float__ = __iter__ = _not_known

    def apply(self, op: str, *others: Value, **attributes: Any) -> Value:
        """Add a node whose result has this dtype and rank."""
        return self.graph.node(op, [self, *others], self.dtype, self.rank, **attributes)

    def _pairwise(self, op: str, other: Operand, dtype: torch.dtype | None = None) -> Value:
        other = self.graph.value(other, self.dtype)
        return self.graph.node(op, [self, other], dtype or self.dtype, max(self.rank, other.rank))

    def __add__(self, other: Operand) -> Value:
        # The newer exporter's optimiser takes an Add of 1e-8 or less for one of 0, and drops it.
        is_tiny = isinstance(other, float) and abs(other) < 1e-6
        return self._pairwise("Sum" if is_tiny else "Add", other)

    def __sub__(self, other: Operand) -> Value:
        return self._pairwise("Sub", other)

    def __rsub__(self, other: float) -> Value:
        return self.graph.value(other, self.dtype) - self

    def __mul__(self, other: Operand) -> Value:
        return self._pairwise("Mul", other)

    __rmul__ = __mul__

    def __truediv__(self, other: Operand) -> Value:
        """Integers round towards zero."""
        return self._pairwise("Div", other)

    def __mod__(self, other: Operand) -> Value:
        return self._pairwise("Mod", other)

    def __pow__(self, other: Operand) -> Value:
        return self._pairwise("Pow", other)

    def __matmul__(self, other: Value) -> Value:
        return self._pairwise("MatMul", other)

    def __and__(self, other: Value) -> Value:
        return self._pairwise("And", other)

    def __or__(self, other: Value) -> Value:
        return self._pairwise("Or", other)

    def __invert__(self) -> Value:
        return self.apply("Not")

    def __lt__(self, other: Operand) -> Value:
        return self._pairwise("Less", other, torch.bool)

    def __gt__(self, other: Operand) -> Value:
        return self._pairwise("Greater", other, torch.bool)

    def __le__(self, other: Operand) -> Value:
        if self.graph.opset < 12:
            return (self < other) | self.equals(other)
        return self._pairwise("LessOrEqual", other, torch.bool)

    def __ge__(self, other: Operand) -> Value:
        return self.graph.value(other, self.dtype) <= self

    def equals(self, other: Operand) -> Value:
        return self._pairwise("Equal", other, torch.bool)

    def at_least(self, other: Operand) -> Value:
        if self.graph.opset < 12 and not self.dtype.is_floating_point:
            return (self < other).where(other, self)
        return self._pairwise("Max", other)

    def at_most(self, other: Operand) -> Value:
        if self.graph.opset < 12 and not self.dtype.is_floating_point:
            return (self > other).where(other, self)
        return self._pairwise("Min", other)

    def where(self, if_true: Operand, if_false: Operand) -> Value:
        """Choose by this condition. The first choice that is a Value gives the dtype."""
        dtype = next(x.dtype for x in (if_true, if_false) if isinstance(x, Value))
        inputs = [self, self.graph.value(if_true, dtype), self.graph.value(if_false, dtype)]
        return self.graph.node("Where", inputs, dtype, max(x.rank for x in inputs))

    def to(self, dtype: torch.dtype) -> Value:
        if dtype == self.dtype:
            return self
        return self.graph.node("Cast", [self], dtype, self.rank, to=DATA_TYPES[dtype])

    def long(self) -> Value:
        return self.to(torch.int64)

    def size(self, axis: int) -> Value:
        return self.graph.node("Shape", [self], torch.int64, 1)[axis % self.rank]

    @property
    def shape(self) -> list[Size]:
        return [self.size(axis) for axis in range(self.rank)]

    def resized(self, axis: int, size: Size) -> list[Size]:
        """Return the shape, with another size on one axis."""
        return [size if i == axis % self.rank else self.size(i) for i in range(self.rank)]

    def reshape(self, *shape: Size) -> Value:
        zeros = {"allowzero": 1} if self.graph.opset >= 14 else {}
        inputs = [self, self.graph.vector(shape)]
        return self.graph.node("Reshape", inputs, self.dtype, len(shape), **zeros)

    def flatten(self, first: int = 0, last: int = -1) -> Value:
        """Join these axes. Their size is spelled out, since -1 is ambiguous in an empty tensor."""
        if self.rank == 0:
            return self[None]
        first, last = first % self.rank, last % self.rank
        if first == last:
            return self
        if last - first + 1 == self.rank:
            return self.graph.node("Reshape", [self, self.graph.vector([-1])], self.dtype, 1)
        sizes = [self.size(axis) for axis in range(self.rank)]
        joined = functools.reduce(Value.__mul__, sizes[first : last + 1])
        return self.reshape(*sizes[:first], joined, *sizes[last + 1 :])

    def expand(self, shape: Sequence[Size]) -> Value:
        """Broadcast both ways: a 1 in `shape` keeps this value's size."""
        inputs = [self, self.graph.vector(shape)]
        return self.graph.node("Expand", inputs, self.dtype, max(self.rank, len(shape)))

    def permute(self, *order: int) -> Value:
        return self.apply("Transpose", perm=order)

    def _with_axes(
        self, op: str, axes: Sequence[int], as_input_from: int, rank: int, **attributes: Any
    ) -> Value:
        if self.graph.opset < as_input_from:
            return self.graph.node(op, [self], self.dtype, rank, axes=tuple(axes), **attributes)
        return self.graph.node(op, [self, self.graph.vector(axes)], self.dtype, rank, **attributes)

    def unsqueeze(self, *axes: int) -> Value:
        rank = self.rank + len(axes)
        return self._with_axes("Unsqueeze", [a % rank for a in axes], 13, rank) if axes else self

    def along(self, axis: int, rank: int) -> Value:
        """Put this value's axes from `axis` on, among `rank` axes whose others have size 1."""
        return self.unsqueeze(*range(axis), *range(axis + self.rank, rank))

    def _reduce(self, op: str, axis: int, keep: bool) -> Value:
        since = 13 if op == "ReduceSum" else 18
        rank = self.rank - (not keep)
        return self._with_axes(op, [axis % self.rank], since, rank, keepdims=int(keep))

    def sum(self, axis: int, *, keep: bool = False) -> Value:
        return self._reduce("ReduceSum", axis, keep)

    def max(self, axis: int, *, keep: bool = False) -> Value:
        return self._reduce("ReduceMax", axis, keep)

    def min(self, axis: int, *, keep: bool = False) -> Value:
        return self._reduce("ReduceMin", axis, keep)

    def greatest(self, floor: float) -> Value:
        """Return the greatest of `floor` and all entries, of which there may be none."""
        return self.flatten().append(floor).max(0)

    def argmax(self, axis: int) -> Value:
        """The first wins a tie. The axis stays, with size 1."""
        return self.graph.node("ArgMax", [self], torch.int64, self.rank, axis=axis, keepdims=1)

    def cumsum(self, axis: int, *, exclusive: bool = False) -> Value:
        return self.apply("CumSum", self.graph.value(axis), exclusive=int(exclusive))

    def top(self, count: Size, axis: int, *, largest: bool = False) -> tuple[Value, Value]:
        """Return the `count` least values in order, and their positions. The first wins a tie."""
        inputs, kinds = [self, self.graph.vector([count])], (self.dtype, torch.int64)
        attributes = {"axis": axis % self.rank, "largest": int(largest)}
        values, positions = self.graph.nodes("TopK", inputs, kinds, self.rank, **attributes)
        return values, positions

    def argsort(self, axis: int = 0, *, largest: bool = False) -> Value:
        # ONNX Runtime refuses to sort nothing, so each line gets one more entry, which comes last.
        limits: Any = (torch.finfo if self.dtype.is_floating_point else torch.iinfo)(self.dtype)
        last = (-torch.inf, torch.inf) if self.dtype.is_floating_point else (limits.min, limits.max)
        padded, size = self.append(last[not largest], axis), self.size(axis)
        return padded.top(size + 1, axis, largest=largest)[1].slice(axis, 0, size)

    def nonzero(self) -> Value:
        """Return the positions of the true entries of a vector."""
        return self.graph.node("NonZero", [self], torch.int64, 2)[0]

    def slice(self, axis: int, start: Size, end: Size = _END) -> Value:
        return self.apply("Slice", *[self.graph.vector([x]) for x in (start, end, axis)])

    def select(self, axis: int, index: Size) -> Value:
        """Replace an axis by those of `index`, as numpy.take does. -1 is the last entry."""
        index = index if isinstance(index, Value) else self.graph.value(index)
        rank = self.rank + index.rank - 1
        return self.graph.node("Gather", [self, index], self.dtype, rank, axis=axis % self.rank)

    def gather(self, axis: int, index: Value) -> Value:
        """As torch.gather."""
        return self.apply("GatherElements", index, axis=axis % self.rank)

    def __getitem__(self, index: Size | None) -> Value:
        return self.unsqueeze(0) if index is None else self.select(0, index)

    def append(self, fill: float, axis: int = 0) -> Value:
        """Add one entry to the end of an axis."""
        return self.graph.cat(
            [self, self.graph.full(self.resized(axis, 1), fill, self.dtype)], axis
        )

    def scatter(self, axis: int, index: Value, values: Value, reduce: str) -> Value:
        """As torch.scatter_reduce, with "add" or "mul", or without NaN "min" or "max"."""
        self.graph.require(16)
        if reduce in ("add", "mul") or self.graph.opset >= 18:
            return self.apply("ScatterElements", index, values, axis=axis, reduction=reduce)
        # Sort by value, and then by slot. Each slot's winner is the first of its run.
        order = values.argsort(axis, largest=reduce == "max")
        order = order.gather(axis, index.gather(axis, order).argsort(axis))
        ones = self.graph.full(index.shape, 1)
        counts = self.graph.full(self.shape, 0).scatter(axis, index, ones, "add")
        ranked = values.gather(axis, order).append(0, axis)
        best = (counts > 0).where(ranked.gather(axis, counts.cumsum(axis, exclusive=True)), self)
        return self.at_least(best) if reduce == "max" else self.at_most(best)


Operand: TypeAlias = Value | float
Size: TypeAlias = Value | int  # As a Value, it is int64 of rank 0.


class Graph(ABC):
    """The nodes of one translation. Equal nodes are made once."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self._made: dict[Any, Any] = {}

    @abstractmethod
    def _node(
        self,
        op: str,
        inputs: Sequence[Value],
        dtypes: Sequence[torch.dtype],
        rank: int,
        attributes: dict[str, Any],
    ) -> Sequence[Any]:
        """Add a node, and return the handles of its results."""

    @abstractmethod
    def _loop(
        self, count: Value, state: Sequence[Value], body: Callable[..., Sequence[Value]]
    ) -> Sequence[Any]:
        """Add a Loop. `body` maps the handles of its graph's inputs to that graph's outputs."""

    def require(self, opset: int) -> None:
        if self.opset < opset:
            raise UnsupportedError(f"in opset {self.opset}; pass opset_version={opset} or higher")

    def nodes(
        self,
        op: str,
        inputs: Sequence[Value],
        dtypes: Sequence[torch.dtype],
        rank: int,
        /,
        **attributes: Any,
    ) -> list[Value]:
        key = (op, *inputs, *attributes.items())
        if key not in self._made:
            handles = self._node(op, inputs, dtypes, rank, attributes)
            self._made[key] = [
                Value(self, h, t, rank) for h, t in zip(handles, dtypes, strict=True)
            ]
        return list(self._made[key])

    def node(
        self, op: str, inputs: Sequence[Value], dtype: torch.dtype, rank: int, /, **more: Any
    ) -> Value:
        return self.nodes(op, inputs, [dtype], rank, **more)[0]

    def copy(self, value: Value) -> Value:
        """Return an equal value that nothing else uses."""
        (handle,) = self._node("Identity", [value], [value.dtype], value.rank, {})
        return Value(self, handle, value.dtype, value.rank)

    def value(self, value: Operand | Sequence[float], dtype: torch.dtype = torch.int64) -> Value:
        """Convert a Value, or make a constant."""
        if isinstance(value, Value):
            return value.to(dtype)
        key = (repr(value), dtype)
        if key not in self._made:
            exact = torch.float64 if dtype.is_floating_point else dtype  # Too large means infinite.
            tensor: Tensor = torch.tensor(value, dtype=exact, device="cpu").to(dtype)
            (handle,) = self._node("Constant", [], [dtype], tensor.dim(), {"value": tensor})
            self._made[key] = Value(self, handle, dtype, tensor.dim())
        made: Value = self._made[key]
        return made

    def vector(self, items: Sequence[Operand], dtype: torch.dtype = torch.int64) -> Value:
        if not any(isinstance(item, Value) for item in items):
            return self.value([item for item in items if not isinstance(item, Value)], dtype)
        return self.cat(
            [x.to(dtype)[None] if isinstance(x, Value) else self.value([x], dtype) for x in items]
        )

    def full(self, shape: Sequence[Size], fill: Operand, dtype: torch.dtype = torch.int64) -> Value:
        return self.value(fill, dtype).expand(shape)

    def arange(self, start: Size, end: Size | None = None) -> Value:
        bounds = (0, start) if end is None else (start, end)
        return self.node("Range", [self.value(x) for x in (*bounds, 1)], torch.int64, 1)

    def cat(self, parts: Sequence[Value], axis: int = 0) -> Value:
        first, *others = parts
        return first.apply("Concat", *others, axis=axis % first.rank) if others else first

    def loop(
        self, count: Value, state: Sequence[Value], body: Callable[..., Sequence[Value]]
    ) -> list[Value]:
        """Call `body(step, *state)` `count` times, but at least once.

        It returns the next state, and then further values. Those are stacked over the steps.
        """
        results: list[Value] = []

        def build(step: Any, going: Any, *handles: Any) -> list[Value]:
            outside, self._made = self._made, dict(self._made)
            current = [Value(self, h, x.dtype, x.rank) for h, x in zip(handles, state, strict=True)]
            results.extend(body(Value(self, step, torch.int64, 0), *current))
            outputs = [self.copy(x) for x in (Value(self, going, torch.bool, 0), *results)]
            self._made = outside
            return outputs

        handles = self._loop(count.at_least(1), state, build)
        stacked = list(zip(handles, results, strict=True))[len(state) :]
        return [Value(self, handle, like.dtype, like.rank + 1) for handle, like in stacked]
