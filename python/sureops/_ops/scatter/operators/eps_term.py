"""The part of a derivative that comes from the shift by a slot's maximum m.

m + log(s + eps) depends on m itself, with the derivative eps / (s + eps). That goes to the element
which is the maximum.
"""

import torch
from torch import Tensor

from .linear import place_winners
from .slots import Slots
from .winners import slot_winners

# The default eps. A term so small is not worth two more passes over the data.
NEGLIGIBLE_EPS = 1e-12


def eps_term(
    slots: Slots,
    values: Tensor,
    count: int | None,
    initial: Tensor | None,
    eps: float,
    total: Tensor | float,
) -> tuple[Tensor, Tensor]:
    """Return the term for each element and for `initial`. `total` is the logsumexp of `values`."""
    axis, length = slots.axis(values.dim()), slots.size(values.shape)
    greatest, arg = slot_winners(
        slots.names, values, slots.index, slots.form, slots.dim, count, initial, "max"
    )
    share = eps * torch.where(greatest.isinf(), -torch.inf, greatest - total).exp()
    per_element = place_winners(slots.names, share, arg, axis, length)
    return per_element, torch.where(arg == length, share, 0)
