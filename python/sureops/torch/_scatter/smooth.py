"""Mean, product, logsumexp, standard deviation and softmax.

The derivatives are made of differentiable operators, so that they have derivatives in turn.
"""

from typing import Any

import torch
from torch import Tensor

from sureops.torch._kernels import kernels
from sureops.torch._operator import Gradient, define
from sureops.torch._scatter.batching import batch_slots, batch_softmax
from sureops.torch._scatter.linear import (
    SLOT_PARAMETERS,
    fake_reduction,
    gather_by,
    recall_slots,
    remember_slots,
    sizes_of,
    slot_gradients,
    sum_by,
)
from sureops.torch._scatter.slots import Slots

# The derivative of a result by an element is `per_slot * per_element`; then that by `initial`.
Slopes = tuple[Tensor | None, Tensor | None, Tensor | None]


def _widened(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))


def _scaled(values: Tensor, factor: Tensor | None) -> Tensor:
    return values if factor is None else values * factor


def _mean_slopes(ctx: Any, slots: Slots, *_: Any) -> Slopes:
    sizes = sizes_of(slots, ctx.src_shape, ctx.out_size).clamp(min=1)
    share = sizes.to(torch.promote_types(ctx.dtype, torch.float32)).reciprocal()
    return share, None, None if slots.form == "csr" else share


def _mul_slopes(ctx: Any, slots: Slots, src: Tensor, initial: Tensor | None, _: Tensor) -> Slopes:
    """Divide the product of the non-zero factors, and account for the zeros apart."""
    is_zero = src == 0
    # In float64, since a product may vanish or overflow where that of the others does not.
    factors = torch.where(is_zero, 1, src if src.is_mps else src.double())
    zeros = torch.where(is_zero, src, 0)
    ones = torch.ones_like(slots.resized(factors, ctx.out_size))
    product = reduce_slots(
        slots.names, factors, slots.index, slots.form, slots.dim, None, ones, "mul", 0.0, ones
    )
    zero_count, zero_sum = (sum_by(slots, part, ctx.out_size) for part in (is_zero.long(), zeros))

    def product_of_zeros(count: Tensor, total: Tensor) -> Tensor:
        return torch.where(count == 0, 1, torch.where(count == 1, total, 0))

    others = product_of_zeros(
        gather_by(slots, zero_count, ctx.src_size) - is_zero.long(),
        gather_by(slots, zero_sum, ctx.src_size) - zeros,
    )
    per_element = gather_by(slots, product, ctx.src_size) / factors * others
    return initial, per_element, product * product_of_zeros(zero_count, zero_sum)


def _logsumexp_slopes(
    ctx: Any, slots: Slots, src: Tensor, initial: Tensor | None, out: Tensor
) -> Slopes:
    # Subtracting +inf gives the slope 0 that an infinite result has.
    total = torch.where(out.isinf(), torch.inf, _widened(out))

    def weight(values: Tensor, of: Tensor) -> Tensor:
        return torch.where(of == torch.inf, -torch.inf, values - of).exp()

    by_initial = None if initial is None else weight(initial, total)
    return None, weight(src, gather_by(slots, total, ctx.src_size)), by_initial


def _std_slopes(ctx: Any, slots: Slots, src: Tensor, _: Tensor | None, out: Tensor) -> Slopes:
    src, out = _widened(src), _widened(out)
    sizes = sizes_of(slots, src.shape, ctx.out_size).to(out.dtype)
    mean = sum_by(slots, src, ctx.out_size) / sizes.clamp(min=1)
    divisor = torch.where(out == 0, 1, out) * ((sizes - ctx.parameter).clamp(min=1) + 1e-6)
    scale = torch.where(out == 0, 0, divisor.reciprocal())
    return scale, src - gather_by(slots, mean, ctx.src_size), scale / 2


_SLOPES = {
    "mean": _mean_slopes,
    "mul": _mul_slopes,
    "logsumexp": _logsumexp_slopes,
    "std": _std_slopes,
}


class _ReduceGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        src, ctx.reduce, ctx.parameter, initial = inputs[1], *inputs[7:]
        ctx.dtype = output.dtype
        tensors = (src, initial, None if ctx.reduce == "mul" else output)
        remember_slots(ctx, inputs, output, *(() if ctx.reduce == "mean" else tensors))

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (grad,), (slots, saved) = grads, recall_slots(ctx)
        per_slot, per_element, by_initial = _SLOPES[ctx.reduce](ctx, slots, *saved)
        shared = _scaled(grad, per_slot)
        shared = shared.to(grad.dtype) if per_element is None else shared
        return slot_gradients(
            _scaled(gather_by(slots, shared, ctx.src_size), per_element),
            grad * by_initial if ctx.has_initial and by_initial is not None else None,
        )

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Tensor:
        slots, saved = recall_slots(ctx)
        per_slot, per_element, by_initial = _SLOPES[ctx.reduce](ctx, slots, *saved)
        total = sum_by(slots, _scaled(_widened(tangents[1]), per_element), ctx.out_size)
        total = _scaled(total, per_slot)
        if ctx.has_initial and by_initial is not None:
            total = total + tangents[6] * by_initial
        return total.to(ctx.dtype)


def reduce_kernel(
    names: str,
    src: Tensor,
    index: Tensor,
    form: str,
    dim: int,
    size: int | None,
    initial: Tensor | None,
    reduce: str,
    parameter: float,
    out: Tensor | bool = True,
) -> Any:
    """`parameter` is eps for logsumexp, and for std 1 if it is unbiased."""
    if reduce == "logsumexp":
        return kernels.logsumexp_slots(names, src, index, dim, size, parameter, initial, out)
    if reduce == "std":
        return kernels.std_slots(names, src, index, dim, size, parameter, initial, out)
    return kernels.reduce_slots(names, src, index, form, dim, size, reduce, initial, out, False)[0]


def _fake_reduce(*args: Any) -> Tensor:
    result = fake_reduction(*args)
    return result.float() if args[7] == "std" and not result.is_floating_point() else result


# `kept` is a copy of `initial` for the derivatives, as the caller overwrites that with the result.
reduce_slots = define(
    f"_reduce_slots({SLOT_PARAMETERS}, str reduce, float parameter, Tensor? kept) -> Tensor",
    lambda *args: reduce_kernel(*args[:-1]),
    _fake_reduce,
    _ReduceGradient,
    batch=batch_slots,
)


class _SoftmaxGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        names, src, index, dim, ctx.dim_size, ctx.logarithm, _ = inputs
        remember_slots(ctx, (names, src, index, "scatter", dim, None, None), output, output)

    @staticmethod
    def _spread_sum(ctx: Any, slots: Slots, values: Tensor) -> Tensor:
        return gather_by(slots, sum_by(slots, values, ctx.dim_size), ctx.src_size)

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (grad,), (slots, (out,)) = grads, recall_slots(ctx)
        grad, weights = (grad, out.exp()) if ctx.logarithm else (grad * out, out)
        return None, grad.addcmul(weights, _SoftmaxGradient._spread_sum(ctx, slots, grad), value=-1)

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Any:
        slots, (out,) = recall_slots(ctx)
        weights = out.exp() if ctx.logarithm else out
        centred = tangents[1] - _SoftmaxGradient._spread_sum(ctx, slots, tangents[1] * weights)
        return centred if ctx.logarithm else centred * out


softmax_slots = define(
    "_softmax_slots(str names, Tensor src, Tensor index, int dim, SymInt? dim_size, "
    "bool logarithm, float eps) -> Tensor",
    lambda *args: kernels.softmax_slots(*args, True),
    lambda _names, src, *_: src.new_empty(src.shape),
    _SoftmaxGradient,
    batch=batch_softmax,
)
