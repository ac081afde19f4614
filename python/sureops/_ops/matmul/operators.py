"""include/sureops/matmul.h as PyTorch operators. Every derivative is made of the same products."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from sureops._torch import private
from sureops._torch.autograd import Derivatives
from sureops._torch.fakes import size
from sureops._torch.operator import define

Gradients = dict[str, Tensor]


def _result_dtype(tensors: Sequence[Tensor]) -> torch.dtype:
    dtype = tensors[0].dtype
    return dtype if all(tensor.dtype == dtype for tensor in tensors) else torch.float32


def _segment_backward(
    names: str, grad_out: Tensor, inputs: Tensor, ptr: Tensor, other: Tensor, needs: dict[str, bool]
) -> Gradients:
    gradients = {}
    if needs["inputs"]:
        gradients["inputs"] = segment_matmul(names, grad_out, ptr, other.mT)
    if needs["other"]:
        gradients["other"] = segment_outer(names, inputs, grad_out, ptr)
    if needs["bias"]:
        ones = grad_out.new_ones(1, 1).expand(grad_out.shape[0], 1)
        gradients["bias"] = segment_outer(names, ones, grad_out, ptr).squeeze(1)
    return gradients


def _segment_jvp(
    names: str,
    inputs: Tensor,
    ptr: Tensor,
    other: Tensor,
    tangent_inputs: Tensor,
    tangent_other: Tensor,
    tangent_bias: Tensor | None,
) -> Tensor:
    moved = segment_matmul(names, tangent_inputs, ptr, other)
    return moved + segment_matmul(names, inputs, ptr, tangent_other, tangent_bias)


# A graph would keep the values that `ptr` had when it was captured.
segment_matmul = define(
    "segment_matmul",
    lambda inputs, other: inputs.new_empty(size(inputs, 0), size(other, 2)),
    Derivatives(_segment_backward, _segment_jvp),
    capturable=False,
)


def _fake_outer(left: Tensor, right: Tensor, ptr: Tensor) -> Tensor:
    shape = size(ptr, 0) - 1, size(left, 1), size(right, 1)
    return left.new_empty(shape, dtype=_result_dtype([left, right]))


def _outer_backward(
    names: str, grad_out: Tensor, left: Tensor, right: Tensor, ptr: Tensor, needs: dict[str, bool]
) -> Gradients:
    gradients = {}
    if needs["left"]:
        gradients["left"] = segment_matmul(names, right, ptr, grad_out.mT)
    if needs["right"]:
        gradients["right"] = segment_matmul(names, left, ptr, grad_out)
    return gradients


def _outer_jvp(
    names: str,
    left: Tensor,
    right: Tensor,
    ptr: Tensor,
    tangent_left: Tensor,
    tangent_right: Tensor,
) -> Tensor:
    moved = segment_outer(names, tangent_left, right, ptr)
    return moved + segment_outer(names, left, tangent_right, ptr)


segment_outer = define(
    "segment_outer", _fake_outer, Derivatives(_outer_backward, _outer_jvp), capturable=False
)


def _fake_grouped(inputs: list[Tensor], others: list[Tensor]) -> Tensor:
    length = sum(size(a, 0) * size(b, 1) for a, b in zip(inputs, others, strict=False))
    return inputs[0].new_empty(length, dtype=_result_dtype(inputs))


grouped_matmul = define("grouped_matmul", _fake_grouped)


def _multiply(
    names: str, inputs: Sequence[Tensor], others: Sequence[Tensor], biases: Sequence[Tensor]
) -> tuple[Tensor, ...]:
    """The results are not views to autograd, which would forbid editing them in place."""
    flat = grouped_matmul(names, list(inputs), list(others), list(biases))
    rows, columns = [a.shape[0] for a in inputs], [b.shape[1] for b in others]
    if columns.count(columns[0]) == len(columns):
        return tuple(flat.view(sum(rows), columns[0]).unsafe_split_with_sizes(rows))
    pieces = flat.unsafe_split_with_sizes([m * n for m, n in zip(rows, columns, strict=True)])
    return tuple(
        piece.view(m, n).detach() for piece, m, n in zip(pieces, rows, columns, strict=True)
    )


class _GroupedProducts(torch.autograd.Function):
    """Autograd does not look into lists, so `tensors` is the three of them, one after another."""

    @staticmethod
    def forward(ctx: Any, names: str, count: int, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.names, ctx.count = names, count
        ctx.save_for_backward(*tensors[: 2 * count])
        ctx.set_materialize_grads(False)  # The operands of an unused result get no gradient.
        return _multiply(names, tensors[:count], tensors[count : 2 * count], tensors[2 * count :])

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        saved, count, needs = ctx.saved_tensors, ctx.count, ctx.needs_input_grad[2:]
        gradients: list[Tensor | None] = [None] * len(needs)
        used = [(g, grad) for g, grad in enumerate(grads) if grad is not None]
        # Two calls, so that the gradient of a weight does not keep those of the inputs alive.
        for factors in (
            {g: (grad, saved[count + g].t()) for g, grad in used if needs[g]},
            {count + g: (saved[g].t(), grad) for g, grad in used if needs[count + g]},
        ):
            if factors:
                left, right = zip(*factors.values(), strict=True)
                for at, product in zip(
                    factors, grouped_products(ctx.names, left, right, ()), strict=True
                ):
                    gradients[at] = product
        for g, grad in used if len(needs) > 2 * count else ():
            gradients[2 * count + g] = grad.sum(0) if needs[2 * count + g] else None
        return None, None, *gradients


def _one_by_one(
    names: str, inputs: Sequence[Tensor], others: Sequence[Tensor], biases: Sequence[Tensor]
) -> list[Tensor]:
    """Each product as one segment, whose operator has derivatives that every tool can follow."""
    dtype, outs = _result_dtype(inputs), []
    for g, (x, other) in enumerate(zip(inputs, others, strict=True)):
        ptr, bias = torch.arange(2, device="cpu") * x.shape[0], biases[g][None] if biases else None
        outs.append(
            segment_matmul(f"{names} other=others bias=biases", x.to(dtype), ptr, other[None], bias)
        )
    return outs


def grouped_products(
    names: str, inputs: Sequence[Tensor], others: Sequence[Tensor], biases: Sequence[Tensor]
) -> list[Tensor]:
    """Return the results of grouped_matmul as matrices, with derivatives."""
    tensors = (*inputs, *others, *biases)
    is_transformed = not is_compiling() and (
        private.in_forward_mode() or private.in_func_transform()
    )
    is_recorded = torch.is_grad_enabled() and any(
        getattr(x, "requires_grad", False) for x in tensors
    )
    lengths_agree = len(others) == len(inputs) and len(biases) in (0, len(inputs))
    if not (lengths_agree and (is_recorded or is_transformed)):
        return list(_multiply(names, inputs, others, biases))
    if is_transformed or is_compiling() or private.is_tracing():
        return _one_by_one(names, inputs, others, biases)
    return list(_GroupedProducts.apply(names, len(inputs), *tensors))
