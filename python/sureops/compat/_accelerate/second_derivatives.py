"""Gives a kernel whose backward pass cannot be differentiated the library's second derivatives.

    inputs -> _Gate -> the kernel -> _Switch -> result

An ordinary backward pass goes straight through. One that builds a graph (`create_graph=True`)
computes the result again at the switch, with differentiable operations, and hands their gradients
to the inputs; the gate then drops the kernel's.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from sureops._torch.modes import needs_grad


class _Gate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
        ctx.set_materialize_grads(False)
        return tuple(x.detach() for x in inputs)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        return (None,) * len(grads) if torch.is_grad_enabled() else grads


class _Switch(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, slow: Callable[..., Tensor], result: Tensor, *inputs: Any) -> Tensor:
        ctx.slow = slow
        ctx.save_for_backward(*inputs)
        return result.detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        needs = ctx.needs_input_grad[2:]
        if not torch.is_grad_enabled():
            return None, grad, *[None] * len(needs)
        # With views, an input that was computed from another gets only its direct gradient.
        inputs: list[Any] = [x if x is None else x.view_as(x) for x in ctx.saved_tensors]
        wanted = [x for x, need in zip(inputs, needs, strict=True) if need]
        with torch.autocast("cpu", enabled=False):
            result = ctx.slow(*inputs)
        grads = iter(
            torch.autograd.grad(result, wanted, grad, create_graph=True, allow_unused=True)
        )
        return None, None, *[next(grads) if need else None for need in needs]


def twice_differentiable(
    fast: Callable[..., Tensor], slow: Callable[..., Tensor], *inputs: Tensor | None
) -> Tensor:
    """Return `fast(*inputs)`. `slow` computes the same, and must have no side effects."""
    if not needs_grad(inputs):
        return fast(*inputs)
    gated = iter(_Gate.apply(*[x for x in inputs if x is not None and x.requires_grad]))
    result = fast(*[next(gated) if x is not None and x.requires_grad else x for x in inputs])
    switched: Tensor = _Switch.apply(slow, result, *inputs)
    return switched
