"""The two pairs of adjoint operators, of which every other derivative in the family is made."""

from torch import Size, Tensor

from sureops._torch.autograd import Derivatives
from sureops._torch.fakes import dynamic_size
from sureops._torch.kernels import kernels
from sureops._torch.operator import define, define_function, define_in_place

from .slots import Slots, batch_dim, batch_slots, fake_reduction

Gradients = dict[str, Tensor | None]


def sum_by(slots: Slots, src: Tensor, count: int | None) -> Tensor:
    return sum_slots(slots.names, src, slots.index, slots.form, slots.dim, count)


def gather_by(slots: Slots, src: Tensor, length: int) -> Tensor:
    return gather_slots(slots.names, src, slots.index, slots.form, slots.dim, length)


def sizes_of(slots: Slots, shape: Size, count: int) -> Tensor:
    """Return each slot's number of elements, broadcastable to the reduction of `shape`."""
    ones = slots.index.new_ones(()).long().expand(slots.shape_of_index(shape))
    return sum_by(slots, ones, count)


def _sum_slots(
    names: str,
    src: Tensor,
    index: Tensor,
    form: str,
    dim: int,
    size: int | None,
    initial: Tensor | None,
) -> Tensor:
    return kernels.reduce_slots(names, src, index, form, dim, size, "sum", initial, True, False)[0]


def _add_to_slots(
    names: str, src: Tensor, index: Tensor, form: str, dim: int, size: int | None, initial: Tensor
) -> Tensor:
    kernels.reduce_slots(names, src, index, form, dim, size, "sum", initial, initial, False)
    return initial


def _sum_backward(
    names: str,
    index: Tensor,
    form: str,
    dim: int,
    src_shape: Size,
    grad_out: Tensor,
    needs: dict[str, bool],
) -> Gradients:
    slots = Slots(names, index, form, dim)
    return {
        "src": gather_by(slots, grad_out, slots.size(src_shape)) if needs["src"] else None,
        "initial": grad_out if needs["initial"] and form != "csr" else None,
    }


def _sum_jvp(
    names: str,
    index: Tensor,
    form: str,
    dim: int,
    out_shape: Size,
    tangent_src: Tensor,
    tangent_initial: Tensor | None,
) -> Tensor:
    slots = Slots(names, index, form, dim)
    total = sum_by(slots, tangent_src, slots.size(out_shape))
    return total if tangent_initial is None or form == "csr" else total + tangent_initial


sum_slots = define_function(
    _sum_slots, fake_reduction, Derivatives(_sum_backward, _sum_jvp), batch=batch_slots
)
add_to_slots = define_in_place(_add_to_slots, Derivatives(_sum_backward))


def _gather_slots(
    names: str,
    src: Tensor,
    index: Tensor,
    form: str,
    dim: int,
    size: int | None,
    initial: Tensor | None,
) -> Tensor:
    return kernels.gather_slots(names, src, index, form, dim, size, initial)


def _fake_gather(
    src: Tensor, index: Tensor, form: str, dim: int, size: int | None, initial: Tensor | None
) -> Tensor:
    if initial is not None:
        return initial.new_empty(initial.shape)
    if size is None:
        size = dynamic_size() if form == "csr" else index.shape[-1]
    return Slots("", index, form, dim).resized(src, size)


def _gather_backward(
    names: str,
    index: Tensor,
    form: str,
    dim: int,
    src_shape: Size,
    grad_out: Tensor,
    needs: dict[str, bool],
) -> Gradients:
    slots, uncovered = Slots(names, index, form, dim), None
    if needs["initial"] and form == "csr":
        zeros = grad_out.new_zeros(src_shape)
        uncovered = gather_slots(names, zeros, index, form, dim, initial=grad_out.contiguous())
    if form == "coo":  # A gather takes its index in any order.
        slots = Slots(names, index, "scatter", slots.axis(len(src_shape)))
    return {"src": sum_by(slots, grad_out, slots.size(src_shape)), "initial": uncovered}


def _gather_jvp(
    names: str,
    index: Tensor,
    form: str,
    dim: int,
    out_shape: Size,
    tangent_src: Tensor,
    tangent_initial: Tensor | None,
) -> Tensor:
    length = Slots(names, index, form, dim).size(out_shape)
    initial = None if tangent_initial is None else tangent_initial.contiguous()
    return gather_slots(names, tangent_src, index, form, dim, length, initial)


gather_slots = define_function(
    _gather_slots, _fake_gather, Derivatives(_gather_backward, _gather_jvp), batch=batch_slots
)


def _place_backward(names: str, grad_out: Tensor, arg: Tensor, dim: int) -> Gradients:
    return {"src": take_winners(names, grad_out, arg, dim)}


def _place_jvp(names: str, tangent_src: Tensor, arg: Tensor, dim: int, length: int) -> Tensor:
    return place_winners(names, tangent_src, arg, dim, length)


place_winners = define(
    "place_winners",
    lambda src, arg, dim, length: Slots("", arg, "scatter", dim).resized(src, length),
    Derivatives(_place_backward, _place_jvp),
    batch=batch_dim,
)


def _take_backward(
    names: str, grad_out: Tensor, arg: Tensor, dim: int, src_shape: Size
) -> Gradients:
    return {"src": place_winners(names, grad_out, arg, dim, src_shape[dim])}


def _take_jvp(names: str, tangent_src: Tensor, arg: Tensor, dim: int) -> Tensor:
    return take_winners(names, tangent_src, arg, dim)


take_winners = define(
    "take_winners",
    lambda src, arg: src.new_empty(arg.shape),
    Derivatives(_take_backward, _take_jvp),
    batch=batch_dim,
)
