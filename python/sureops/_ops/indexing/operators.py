"""include/sureops/indexing.h as PyTorch operators."""

import torch
from torch import Size, Tensor

from sureops._ops.scatter.operators.linear import sum_slots
from sureops._torch.autograd import Derivatives
from sureops._torch.fakes import size
from sureops._torch.operator import define

index_sort = define(
    "index_sort",
    lambda inputs: (
        inputs.new_empty(inputs.shape),
        inputs.new_empty(inputs.shape, dtype=torch.long),
    ),
)


def _fake_sampled(left: Tensor, left_index: Tensor | None) -> Tensor:
    return left.new_empty(size(left if left_index is None else left_index, 0), size(left, 1))


def _summed(names: str, grad: Tensor, index: Tensor | None, shape: Size) -> Tensor:
    """Add up the gradients of the picks of each row."""
    return grad if index is None else sum_slots(names, grad, index, "scatter", 0, shape[0])


def _backward(
    names: str,
    grad_out: Tensor,
    left: Tensor,
    right: Tensor,
    left_index: Tensor | None,
    right_index: Tensor | None,
    op: str,
    left_shape: Size,
    right_shape: Size,
    needs: dict[str, bool],
) -> dict[str, Tensor]:
    gradients, is_linear = {}, op in ("add", "sub")
    if needs["left"]:
        grad = grad_out if is_linear else sampled_op(names, grad_out, right, None, right_index, op)
        gradients["left"] = _summed(names, grad, left_index, left_shape)
    if needs["right"]:
        grad = grad_out if is_linear else sampled_op(names, grad_out, left, None, left_index, "mul")
        for _ in range(2 if op == "div" else 0):  # Before the sum, or an unused 0 would give NaN.
            grad = sampled_op(names, grad, right, None, right_index, "div")
        total = _summed(names, grad, right_index, right_shape)
        gradients["right"] = -total if op in ("sub", "div") else total
    return gradients


def _jvp(
    names: str,
    tangent_left: Tensor,
    tangent_right: Tensor,
    left: Tensor,
    right: Tensor,
    left_index: Tensor | None,
    right_index: Tensor | None,
    op: str,
) -> Tensor:
    def combined(a: Tensor, b: Tensor) -> Tensor:
        return sampled_op(names, a, b, left_index, right_index, op)

    if op in ("add", "sub"):
        return combined(tangent_left, tangent_right)
    if op == "mul":
        return combined(tangent_left, right) + combined(left, tangent_right)
    change = sampled_op(
        names, combined(left, right), tangent_right / right, None, right_index, "mul"
    )
    return combined(tangent_left, right) - change


sampled_op = define(
    "sampled_op",
    _fake_sampled,
    Derivatives(
        _backward, _jvp, unused=lambda op: ("left", "right") if op in ("add", "sub") else ()
    ),
)
