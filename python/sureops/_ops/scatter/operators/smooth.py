"""Mean, product, logsumexp and standard deviation.

The derivatives are made of differentiable operators, so that they have derivatives in turn.
"""

from dataclasses import dataclass

import torch
from torch import Size, Tensor

from sureops._torch.autograd import Derivatives
from sureops._torch.kernels import kernels
from sureops._torch.operator import define_function

from .eps_term import NEGLIGIBLE_EPS, eps_term
from .linear import Gradients, gather_by, sizes_of, sum_by
from .slots import Slots, batch_slots, fake_reduction


@dataclass
class Partials:
    """The derivative of a result by an element is `per_slot * per_element`. None stands for 1."""

    per_slot: Tensor | None
    per_element: Tensor | None
    by_initial: Tensor | None  # Here None stands for 0.


def _widened(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))


def _scaled(values: Tensor, factor: Tensor | None) -> Tensor:
    return values if factor is None else values * factor


def _mean_partials(slots: Slots, src_shape: Size, count: int, dtype: torch.dtype) -> Partials:
    sizes = sizes_of(slots, src_shape, count).clamp(min=1)
    share = sizes.to(torch.promote_types(dtype, torch.float32)).reciprocal()
    return Partials(share, None, None if slots.form == "csr" else share)


def _mul_partials(slots: Slots, src: Tensor, initial: Tensor | None, count: int) -> Partials:
    """Divide the product of the non-zero factors, and account for the zeros apart."""
    is_zero, length = src == 0, slots.size(src.shape)
    # In float64, since a product may vanish or overflow where that of the others does not.
    factors = torch.where(is_zero, 1, src if src.is_mps else src.double())
    zeros = torch.where(is_zero, src, 0)
    ones = torch.ones_like(slots.resized(factors, count))
    product = smooth_reduction(
        slots.names, factors, slots.index, slots.form, slots.dim, None, ones, "mul", 0.0, ones
    )
    zero_count, zero_sum = (sum_by(slots, part, count) for part in (is_zero.long(), zeros))

    def product_of_zeros(number: Tensor, total: Tensor) -> Tensor:
        return torch.where(number == 0, 1, torch.where(number == 1, total, 0))

    others = product_of_zeros(
        gather_by(slots, zero_count, length) - is_zero.long(),
        gather_by(slots, zero_sum, length) - zeros,
    )
    per_element = gather_by(slots, product, length) / factors * others
    return Partials(initial, per_element, product * product_of_zeros(zero_count, zero_sum))


def _logsumexp_partials(
    slots: Slots, src: Tensor, initial: Tensor | None, out: Tensor, eps: float
) -> Partials:
    # Subtracting +inf gives the derivative 0 that an infinite result has.
    total = torch.where(out.isinf(), torch.inf, _widened(out))

    def weight(values: Tensor, of: Tensor) -> Tensor:
        return torch.where(of == torch.inf, -torch.inf, values - of).exp()

    per_element = weight(src, gather_by(slots, total, slots.size(src.shape)))
    by_initial = None if initial is None else weight(initial, total)
    if abs(eps) > NEGLIGIBLE_EPS:
        of_src, of_initial = eps_term(slots, src, slots.size(out.shape), initial, eps, total)
        per_element = per_element + of_src
        if by_initial is not None:
            # An empty slot keeps its initial value, without eps.
            is_used = sizes_of(slots, src.shape, slots.size(out.shape)) > 0
            by_initial = by_initial + of_initial * is_used
    return Partials(None, per_element, by_initial)


def _std_partials(slots: Slots, src: Tensor, out: Tensor, correction: float) -> Partials:
    src, out, count = _widened(src), _widened(out), slots.size(out.shape)
    sizes = sizes_of(slots, src.shape, count).to(out.dtype)
    mean = sum_by(slots, src, count) / sizes.clamp(min=1)
    divisor = torch.where(out == 0, 1, out) * ((sizes - correction).clamp(min=1) + 1e-6)
    scale = torch.where(out == 0, 0, divisor.reciprocal())
    return Partials(scale, src - gather_by(slots, mean, slots.size(src.shape)), scale / 2)


def _unused(reduce: str) -> tuple[str, ...]:
    return {"mean": ("src", "kept", "out"), "mul": ("out",)}.get(reduce, ())


def _partials(
    names: str,
    index: Tensor,
    form: str,
    dim: int,
    reduce: str,
    parameter: float,
    src: Tensor,
    src_shape: Size,
    kept: Tensor | None,
    out: Tensor,
    out_shape: Size,
    out_dtype: torch.dtype,
) -> Partials:
    slots = Slots(names, index, form, dim)
    if reduce == "mean":
        return _mean_partials(slots, src_shape, slots.size(out_shape), out_dtype)
    if reduce == "mul":
        return _mul_partials(slots, src, kept, slots.size(out_shape))
    if reduce == "logsumexp":
        return _logsumexp_partials(slots, src, kept, out, parameter)
    return _std_partials(slots, src, out, parameter)


def _backward(
    names: str,
    index: Tensor,
    form: str,
    dim: int,
    src_shape: Size,
    partials: Partials,
    grad_out: Tensor,
    needs: dict[str, bool],
) -> Gradients:
    slots, shared = Slots(names, index, form, dim), _scaled(grad_out, partials.per_slot)
    if partials.per_element is None:
        shared = shared.to(grad_out.dtype)
    by_initial = partials.by_initial if needs["initial"] else None
    return {
        "src": _scaled(gather_by(slots, shared, slots.size(src_shape)), partials.per_element),
        "initial": None if by_initial is None else grad_out * by_initial,
    }


def _jvp(
    names: str,
    index: Tensor,
    form: str,
    dim: int,
    out_shape: Size,
    out_dtype: torch.dtype,
    partials: Partials,
    tangent_src: Tensor,
    tangent_initial: Tensor | None,
) -> Tensor:
    slots = Slots(names, index, form, dim)
    terms = _scaled(_widened(tangent_src), partials.per_element)
    total = _scaled(sum_by(slots, terms, slots.size(out_shape)), partials.per_slot)
    if tangent_initial is not None and partials.by_initial is not None:
        total = total + tangent_initial * partials.by_initial
    return total.to(out_dtype)


def _reduce_slots(
    names: str,
    src: Tensor,
    index: Tensor,
    form: str,
    dim: int,
    size: int | None,
    initial: Tensor | None,
    reduce: str,
    parameter: float,
    kept: Tensor | None,
) -> Tensor:
    """`parameter` is eps for logsumexp, and for std 1 if it is unbiased.

    `kept` is a copy of `initial` for the derivatives, as the result overwrites that.
    """
    if reduce == "logsumexp":
        return kernels.logsumexp_slots(names, src, index, dim, size, parameter, initial)
    if reduce == "std":
        return kernels.std_slots(names, src, index, dim, size, parameter, initial)
    return kernels.reduce_slots(names, src, index, form, dim, size, reduce, initial, True, False)[0]


def _fake(
    src: Tensor,
    index: Tensor,
    form: str,
    dim: int,
    size: int | None,
    initial: Tensor | None,
    reduce: str,
) -> Tensor:
    result = fake_reduction(src, index, form, dim, size, initial)
    return result.float() if reduce == "std" and not result.is_floating_point() else result


smooth_reduction = define_function(
    _reduce_slots,
    _fake,
    Derivatives(_backward, _jvp, unused=_unused, shared={"partials": _partials}),
    batch=batch_slots,
)
