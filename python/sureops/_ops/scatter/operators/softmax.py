"""Softmax within slots. Its derivatives are made of differentiable operators."""

from torch import Tensor

from sureops._torch.autograd import Derivatives
from sureops._torch.operator import define

from .linear import Gradients, gather_by, sum_by
from .slots import Slots, batch_index


def _slot_totals(slots: Slots, values: Tensor, dim_size: int | None) -> Tensor:
    """Give each element the sum of its slot."""
    return gather_by(slots, sum_by(slots, values, dim_size), slots.size(values.shape))


def _backward(
    names: str,
    index: Tensor,
    dim: int,
    dim_size: int | None,
    logarithm: bool,
    out: Tensor,
    grad_out: Tensor,
) -> Gradients:
    grad, weights = (grad_out, out.exp()) if logarithm else (grad_out * out, out)
    totals = _slot_totals(Slots(names, index, "scatter", dim), grad, dim_size)
    return {"src": grad.addcmul(weights, totals, value=-1)}


def _jvp(
    names: str,
    index: Tensor,
    dim: int,
    dim_size: int | None,
    logarithm: bool,
    out: Tensor,
    tangent_src: Tensor,
) -> Tensor:
    weighted = tangent_src * (out.exp() if logarithm else out)
    centred = tangent_src - _slot_totals(Slots(names, index, "scatter", dim), weighted, dim_size)
    return centred if logarithm else centred * out


softmax_slots = define(
    "softmax_slots",
    lambda src: src.new_empty(src.shape),
    Derivatives(_backward, _jvp),
    batch=batch_index,
)
