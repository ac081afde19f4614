"""Softmax within slots. Its derivatives are made of differentiable operators."""

from torch import Tensor

from sureops._torch.autograd import Derivatives
from sureops._torch.operator import define

from .eps_term import NEGLIGIBLE_EPS, eps_term
from .linear import Gradients, gather_by, sum_by
from .slots import Slots, batch_index


def _slot_totals(slots: Slots, values: Tensor, dim_size: int | None) -> Tensor:
    """Give each element the sum of its slot."""
    return gather_by(slots, sum_by(slots, values, dim_size), slots.size(values.shape))


def _weights(
    names: str,
    index: Tensor,
    dim: int,
    dim_size: int | None,
    logarithm: bool,
    eps: float,
    out: Tensor,
) -> Tensor:
    """Return the derivative of the slot's logsumexp by each element."""
    if not logarithm:
        return out
    if abs(eps) <= NEGLIGIBLE_EPS:
        return out.exp()
    slots = Slots(names, index, "scatter", dim)
    return out.exp() + eps_term(slots, out, dim_size, None, eps, 0.0)[0]


def _backward(
    names: str,
    index: Tensor,
    dim: int,
    dim_size: int | None,
    logarithm: bool,
    weights: Tensor,
    grad_out: Tensor,
) -> Gradients:
    grad = grad_out if logarithm else grad_out * weights
    totals = _slot_totals(Slots(names, index, "scatter", dim), grad, dim_size)
    return {"src": grad.addcmul(weights, totals, value=-1)}


def _jvp(
    names: str,
    index: Tensor,
    dim: int,
    dim_size: int | None,
    logarithm: bool,
    weights: Tensor,
    tangent_src: Tensor,
) -> Tensor:
    weighted = tangent_src * weights
    centred = tangent_src - _slot_totals(Slots(names, index, "scatter", dim), weighted, dim_size)
    return centred if logarithm else centred * weights


softmax_slots = define(
    "softmax_slots",
    lambda src: src.new_empty(src.shape),
    Derivatives(_backward, _jvp, shared={"weights": _weights}),
    batch=batch_index,
)
