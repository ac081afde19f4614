"""Minimum and maximum."""

import torch
from torch import Size, Tensor

from sureops._torch.autograd import Derivatives
from sureops._torch.kernels import kernels
from sureops._torch.operator import define_function

from .linear import Gradients, place_winners, take_winners
from .slots import Slots, batch_slots, fake_reduction


def _slot_winners(
    names: str,
    src: Tensor,
    index: Tensor,
    form: str,
    dim: int,
    size: int | None,
    initial: Tensor | None,
    reduce: str,
) -> tuple[Tensor, Tensor]:
    return kernels.reduce_slots(names, src, index, form, dim, size, reduce, initial)


def _fake(
    src: Tensor, index: Tensor, form: str, dim: int, size: int | None, initial: Tensor | None
) -> tuple[Tensor, Tensor]:
    values = fake_reduction(src, index, form, dim, size, initial)
    return values, torch.empty_like(values, dtype=torch.int64)


def _backward(
    names: str,
    index: Tensor,
    form: str,
    dim: int,
    src_shape: Size,
    arg: Tensor,
    grad_out: Tensor,
    needs: dict[str, bool],
) -> Gradients:
    axis = Slots(names, index, form, dim).axis(len(src_shape))
    stays = needs["initial"] and form != "csr"
    return {
        "src": place_winners(names, grad_out, arg, axis, src_shape[axis]),
        "initial": torch.where(arg == src_shape[axis], grad_out, 0) if stays else None,
    }


def _jvp(
    names: str,
    index: Tensor,
    form: str,
    dim: int,
    src_shape: Size,
    arg: Tensor,
    tangent_src: Tensor | None,
    tangent_initial: Tensor,
) -> tuple[Tensor, None]:
    axis = Slots(names, index, form, dim).axis(len(src_shape))
    if tangent_src is None:
        won = torch.zeros_like(tangent_initial)
    else:
        won = take_winners(names, tangent_src, arg, axis)
    if tangent_initial is not None and form != "csr":
        won = torch.where(arg == src_shape[axis], tangent_initial, won)
    return won, None


slot_winners = define_function(
    _slot_winners, _fake, Derivatives(_backward, _jvp), results=("out", "arg"), batch=batch_slots
)
