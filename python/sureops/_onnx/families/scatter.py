"""include/sureops/scatter.h, by ScatterElements."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from sureops._onnx.graph import Graph, Operand, Size, UnsupportedError, Value, compute_type
from sureops._onnx.registry import translates
from sureops._onnx.runs import run_of_each_row


def widened(value: Value) -> Value:
    return value.to(compute_type(value) if value.dtype.is_floating_point else torch.int64)


class Slots:
    """The slot of each element of `src`. With CSR, those in none go to a spare one at the end."""

    def __init__(
        self,
        src: Value,
        index: Value,
        form: str,
        dim: int,
        count: Size | None = None,
        initial: Value | None = None,
        length: Size | None = None,
    ) -> None:
        self.g, self.is_csr = src.graph, form == "csr"
        self.axis = range(src.rank)[dim] if form == "scatter" else index.rank - 1
        self.length = src.size(self.axis) if length is None else length
        index = index.long()
        if self.is_csr:
            count = (index.size(-1) - 1).at_least(0)
            index = run_of_each_row(self.g, index, self.length)
            index = (index < 0).where(count, index)
        elif initial is not None:
            count = initial.size(self.axis)
        self.count = index.greatest(-1) + 1 if count is None else count
        self.index = index.along(self.axis if index.rank == 1 else 0, src.rank)

    def reduce(self, values: Value, reduce: str, start: Operand) -> Value:
        """`start` is a number, or has the shape of the result."""
        if not isinstance(start, Value):
            count = self.count + 1 if self.is_csr else self.count
            start = self.g.full(values.resized(self.axis, count), start, values.dtype)
        index = self.index.expand(values.shape)
        result = start.to(values.dtype).scatter(self.axis, index, values, reduce)
        return result.slice(self.axis, 0, -1) if self.is_csr else result

    def sizes(self) -> Value:
        return self.reduce(self.g.full(self.index.resized(self.axis, self.length), 1), "add", 0)

    def spread(self, per_slot: Value) -> Value:
        """Give each element its slot's value, or 0."""
        index = self.index.expand(per_slot.resized(self.axis, self.length))
        return (per_slot.append(0, self.axis) if self.is_csr else per_slot).gather(self.axis, index)

    def maximum(self, values: Value) -> Value:
        """NaN is passed over."""
        return self.reduce((values > -torch.inf).where(values, -torch.inf), "max", -torch.inf)


def _standard_deviation(slots: Slots, src: Value, start: Operand, correction: float) -> Value:
    sizes = slots.sizes().to(src.dtype)
    deviations = src - slots.spread(slots.reduce(src, "add", 0) / sizes.at_least(1))
    squares = slots.reduce(deviations * deviations, "add", start)
    return (squares / ((sizes - correction).at_least(1) + 1e-6)).apply("Sqrt")


def _logsumexp(slots: Slots, src: Value, initial: Value | None, eps: float) -> Value:
    greatest = slots.maximum(src)
    if initial is not None:
        initial = initial.to(src.dtype)
        greatest = (initial > greatest).where(initial, greatest)
    is_finite = greatest.apply("Abs") < torch.inf
    shift = is_finite.where(greatest, 0)
    start = 0 if initial is None else (initial - shift).apply("Exp")
    total = slots.reduce((src - slots.spread(shift)).apply("Exp"), "add", start)
    is_nan = ~total.equals(total)
    result = (is_finite | is_nan).where(shift + (total + eps).apply("Log"), greatest)
    return (slots.sizes() > 0).where(result, 0 if initial is None else initial)


def _mean(slots: Slots, src: Value, start: Operand, rounds_down: bool) -> Value:
    total, sizes = slots.reduce(src, "add", start), slots.sizes().at_least(1)
    if rounds_down and not src.dtype.is_floating_point:
        total -= total % sizes
    return total / sizes


@translates("_sum_slots", "_reduce_slots")
def reduce_slots(
    g: Graph,
    src: Value,
    index: Value,
    form: str,
    dim: int,
    size: Size | None,
    initial: Value | None,
    reduce: str = "sum",
    parameter: float = 0.0,
) -> Value:
    slots, values = Slots(src, index, form, dim, size, initial), widened(src)
    initial = None if slots.is_csr else initial
    start = 0 if initial is None else initial
    if reduce == "std":
        result = _standard_deviation(slots, src.to(compute_type(src)), start, parameter)
        return result.to(src.dtype) if src.dtype.is_floating_point else result
    if reduce == "logsumexp":
        result = _logsumexp(slots, values, initial, parameter)
    elif reduce == "mean":
        result = _mean(slots, values, start, rounds_down=form == "scatter")
    elif reduce == "mul" and initial is None:
        result = (src.flatten().size(0) > 0).where(slots.reduce(values, "mul", 1), 0)
    else:
        result = slots.reduce(values, "mul" if reduce == "mul" else "add", start)
    return result.to(src.dtype)


@translates("_slot_winners")
def slot_winners(
    g: Graph,
    src: Value,
    index: Value,
    form: str,
    dim: int,
    size: Size | None,
    initial: Value | None,
    reduce: str,
) -> tuple[Value, Value]:
    slots, values = Slots(src, index, form, dim, size, initial), widened(src)
    is_float = src.dtype.is_floating_point
    limits: Any = torch.finfo(src.dtype) if is_float else torch.iinfo(src.dtype)
    worst, beats = (limits.min, Value.__gt__) if reduce == "max" else (limits.max, Value.__lt__)
    if is_float:
        values = beats(values, worst).where(values, worst)
    best = slots.reduce(values, reduce, worst)
    has_winner = beats(best, worst) if is_float else slots.sizes() > 0

    otherwise: Operand = 0
    if slots.is_csr:
        otherwise = (slots.sizes() > 0).where(best, 0)
    elif initial is not None:
        otherwise = initial.to(best.dtype)
        has_winner &= beats(best, otherwise)

    positions = g.arange(slots.length).along(slots.axis, src.rank)
    candidates = values.equals(slots.spread(best)).where(positions, slots.length)
    nowhere = g.value(slots.length)
    first = slots.reduce(candidates, "min", torch.iinfo(torch.int64).max)
    arg = has_winner.where(first, nowhere)
    return has_winner.where(best, otherwise).to(src.dtype), arg


@translates("_gather_slots")
def gather_slots(
    g: Graph,
    src: Value,
    index: Value,
    form: str,
    dim: int,
    size: Size | None,
    initial: Value | None,
) -> Value:
    if form == "coo" and index.rank == 1:
        return src[index.long()]
    if initial is not None:
        size = initial.size(dim if form == "scatter" else index.rank - 1)
    elif size is None:
        size = index.long().greatest(0) if form == "csr" else index.size(-1)
    slots = Slots(src, index, form, dim, 0, length=size)
    result = slots.spread(src)
    if initial is None or not slots.is_csr:
        return result
    return (slots.index < slots.count).where(widened(result), widened(initial)).to(src.dtype)


@translates("_softmax_slots", "scatter_softmax")
def softmax_slots(
    g: Graph,
    src: Value,
    index: Value,
    dim: int,
    dim_size: Size | None,
    logarithm: bool = False,
    eps: float = 0.0,
) -> Value:
    slots, values = Slots(src, index, "scatter", dim, dim_size), widened(src)
    greatest = slots.maximum(values)
    shifted = values - slots.spread((greatest > -torch.inf).where(greatest, 0))
    total = slots.reduce(shifted.apply("Exp"), "add", 0)
    if logarithm:
        return (shifted - slots.spread((total + eps).apply("Log"))).to(src.dtype)
    return (shifted.apply("Exp") / slots.spread(total)).to(src.dtype)


# Scripted code holds the public functions themselves.


def _scripted_reduction(fixed: str | None) -> Callable[..., Any]:
    def translate(
        g: Graph,
        src: Value,
        index: Value,
        dim: int,
        out: Value | None,
        dim_size: Size | None,
        reduce: str = "",
        eps: float = 0.0,
        unbiased: bool = False,
    ) -> Any:
        reduce, call = fixed or reduce, (g, src, index, "scatter", dim, dim_size, out)
        if reduce in ("min", "max"):
            values, arg = slot_winners(*call, reduce)
            return (values, arg) if fixed else values
        if reduce not in _REDUCTIONS:
            raise UnsupportedError(f"with reduce={reduce!r}, which is no reduction")
        return reduce_slots(*call, reduce, float(unbiased) if reduce == "std" else eps)

    return translate


_REDUCTIONS = ("sum", "add", "mean", "mul", "min", "max", "std", "logsumexp")
for _name in _REDUCTIONS:
    translates(f"scatter_{_name}")(_scripted_reduction(_name))
translates("scatter")(_scripted_reduction(None))
translates("scatter_log_softmax")(functools.partial(softmax_slots, logarithm=True))
