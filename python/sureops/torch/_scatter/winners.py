"""Minimum and maximum."""

from typing import Any

import torch
from torch import Tensor

from sureops.torch._kernels import kernels
from sureops.torch._operator import Gradient, define
from sureops.torch._scatter.batching import batch_slots
from sureops.torch._scatter.linear import (
    SLOT_PARAMETERS,
    fake_reduction,
    place_winners,
    recall_slots,
    remember_slots,
    slot_gradients,
    take_winners,
)


def _fake_winners(*args: Any) -> tuple[Tensor, Tensor]:
    values = fake_reduction(*args)
    return values, torch.empty_like(values, dtype=torch.int64)


class _WinnersGradient(Gradient):
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        remember_slots(ctx, inputs, *output)
        ctx.mark_non_differentiable(output[1])
        ctx.set_materialize_grads(False)  # Or `arg` would get a gradient of zeros.

    @staticmethod
    def backward(ctx: Any, /, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        grad, (slots, (arg,)) = grads[0], recall_slots(ctx)
        if grad is None:
            return ()
        stays = ctx.has_initial and slots.form != "csr"
        return slot_gradients(
            place_winners(ctx.names, grad, arg, ctx.axis, ctx.src_size),
            torch.where(arg == ctx.src_size, grad, 0) if stays else None,
        )

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> tuple[Tensor, None]:
        slots, (arg,) = recall_slots(ctx)
        src, initial = tangents[1], tangents[6]
        if src is None:
            won = torch.zeros_like(initial)
        else:
            won = take_winners(ctx.names, src, arg, ctx.axis)
        if initial is not None and slots.form != "csr":
            won = torch.where(arg == ctx.src_size, initial, won)
        return won, None


slot_winners = define(
    f"_slot_winners({SLOT_PARAMETERS}, str reduce) -> (Tensor, Tensor)",
    lambda *args: kernels.reduce_slots(*args[:6], args[7], args[6], True, True),
    _fake_winners,
    _WinnersGradient,
    batch=batch_slots,
)
