"""The two pairs of adjoint operators, of which every other derivative in the family is made."""

from typing import Any

from torch import Tensor

from sureops.torch._kernels import kernels
from sureops.torch._operator import Gradient, define, dynamic_size, keep
from sureops.torch._scatter.batching import batch_slots, batch_winners
from sureops.torch._scatter.slots import Slots


def sum_by(slots: Slots, src: Tensor, count: int) -> Tensor:
    result: Tensor = sum_slots(slots.names, src, slots.index, slots.form, slots.dim, count, None)
    return result


def gather_by(slots: Slots, src: Tensor, length: int) -> Tensor:
    result: Tensor = gather_slots(
        slots.names, src, slots.index, slots.form, slots.dim, length, None
    )
    return result


def sizes_of(slots: Slots, shape: Any, count: int) -> Tensor:
    """Return each slot's number of elements, broadcastable to the reduction of `shape`."""
    ones = slots.index.new_ones(()).long().expand(slots.shape_of_index(shape))
    return sum_by(slots, ones, count)


def remember_slots(ctx: Any, inputs: tuple[Any, ...], out: Tensor, *tensors: Tensor | None) -> None:
    """Start a setup_context for inputs (names, src, index, form, dim, size, initial, ...)."""
    ctx.names, src, index, ctx.form, ctx.dim, _, initial = inputs[:7]
    axis = Slots(ctx.names, index, ctx.form, ctx.dim).axis(src.dim())
    ctx.axis, ctx.src_shape, ctx.src_size, ctx.out_size = (
        axis,
        src.shape,
        src.shape[axis],
        out.shape[axis],
    )
    ctx.has_initial = initial is not None
    keep(ctx, index, *tensors)


def recall_slots(ctx: Any) -> tuple[Slots, list[Any]]:
    index, *tensors = ctx.saved_tensors
    return Slots(ctx.names, index, ctx.form, ctx.dim), tensors


def slot_gradients(src: Tensor | None, initial: Tensor | None) -> tuple[Tensor | None, ...]:
    return None, src, None, None, None, None, initial


SLOT_PARAMETERS = (
    "str names, Tensor src, Tensor index, str form, int dim, SymInt? size, Tensor? initial"
)


def fake_reduction(
    names: str,
    src: Tensor,
    index: Tensor,
    form: str,
    dim: int,
    size: int | None,
    initial: Tensor | None,
    *_: Any,
) -> Tensor:
    slots = Slots(names, index, form, dim)
    return slots.resized(src, slots.count(src.dim(), size, initial))


def _sum(*args: Any) -> Any:
    return kernels.reduce_slots(*args[:6], "sum", args[6], True, False)[0]


class _SumGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        remember_slots(ctx, inputs, output)

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (grad,), (slots, _) = grads, recall_slots(ctx)
        adds = ctx.has_initial and slots.form != "csr"
        return slot_gradients(gather_by(slots, grad, ctx.src_size), grad if adds else None)

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Tensor:
        slots, _ = recall_slots(ctx)
        total = sum_by(slots, tangents[1], ctx.out_size)
        return total + tangents[6] if ctx.has_initial and slots.form != "csr" else total


sum_slots = define(
    f"_sum_slots({SLOT_PARAMETERS}) -> Tensor",
    _sum,
    fake_reduction,
    _SumGradient,
    batch=batch_slots,
)


def _fake_gather(
    names: str,
    src: Tensor,
    index: Tensor,
    form: str,
    dim: int,
    size: int | None,
    initial: Tensor | None,
) -> Tensor:
    if initial is not None:
        return initial.new_empty(initial.shape)
    if size is None:
        size = dynamic_size() if form == "csr" else index.shape[-1]
    return Slots(names, index, form, dim).resized(src, size)


class _GatherGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        remember_slots(ctx, inputs, output)

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (grad,), (slots, _) = grads, recall_slots(ctx)
        uncovered = None
        if ctx.has_initial and slots.form == "csr":
            zeros = grad.new_zeros(ctx.src_shape)
            uncovered = gather_slots(
                slots.names, zeros, slots.index, slots.form, slots.dim, None, grad.contiguous()
            )
        if slots.form == "coo":  # A gather takes its index in any order.
            slots = Slots(slots.names, slots.index, "scatter", ctx.axis)
        return slot_gradients(sum_by(slots, grad, ctx.src_size), uncovered)

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Any:
        slots, _ = recall_slots(ctx)
        initial = tangents[6].contiguous() if ctx.has_initial else None
        return gather_slots(
            slots.names, tangents[1], slots.index, slots.form, slots.dim, ctx.out_size, initial
        )


gather_slots = define(
    f"_gather_slots({SLOT_PARAMETERS}) -> Tensor",
    lambda *args: kernels.gather_slots(*args, True),
    _fake_gather,
    _GatherGradient,
    batch=batch_slots,
)


class _PlaceGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.names, _, arg, ctx.axis, ctx.length = inputs
        keep(ctx, arg)

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return None, take_winners(ctx.names, grads[0], *ctx.saved_tensors, ctx.axis)

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Any:
        return place_winners(ctx.names, tangents[1], *ctx.saved_tensors, ctx.axis, ctx.length)


place_winners = define(
    "_place_winners(str names, Tensor src, Tensor arg, int dim, SymInt length) -> Tensor",
    lambda *args: kernels.place_winners(*args, True),
    lambda names, src, arg, dim, length: Slots(names, arg, "scatter", dim).resized(src, length),
    _PlaceGradient,
    batch=batch_winners,
)


class _TakeGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.names, src, arg, ctx.axis = inputs
        ctx.length = src.shape[ctx.axis]
        keep(ctx, arg)

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return None, place_winners(ctx.names, grads[0], *ctx.saved_tensors, ctx.axis, ctx.length)

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Any:
        return take_winners(ctx.names, tangents[1], *ctx.saved_tensors, ctx.axis)


take_winners = define(
    "_take_winners(str names, Tensor src, Tensor arg, int dim) -> Tensor",
    lambda *args: kernels.take_winners(*args, True),
    lambda _names, src, arg, _dim: src.new_empty(arg.shape),
    _TakeGradient,
    batch=batch_winners,
)
