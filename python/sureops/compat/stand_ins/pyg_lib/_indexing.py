"""pyg_lib's sort, and its arithmetic on picked rows, with their operators in `torch.ops.pyg`."""

import torch
from torch import Tensor

import sureops.torch as native
from sureops.compat._torch_ops import provide


def index_sort(inputs: Tensor, max_value: int | None = None) -> tuple[Tensor, Tensor]:
    """Return the integers in ascending order, and where each came from. The sort is stable.

    `max_value` is a hint, which is not needed.
    """
    if not inputs.is_cpu:  # As in pyg-lib. PyG would call the same sort by itself.
        values, order = torch.sort(inputs, stable=True)
        return values, order
    return native.index_sort(inputs)


def sampled_op(
    left: Tensor, right: Tensor, left_index: Tensor | None, right_index: Tensor | None, op: str
) -> Tensor:
    """Integers divide to floats, and narrow ones wrap as they would in their own dtype."""
    if left.is_floating_point() or left.is_complex() or left.dtype != right.dtype:
        return native.sampled_op(left, right, left_index, right_index, op)
    wide = (
        torch.get_default_dtype() if op == "div" else torch.promote_types(left.dtype, torch.int32)
    )
    out = native.sampled_op(left.to(wide), right.to(wide), left_index, right_index, op)
    return out if op == "div" else out.to(left.dtype)


def sampled_add(
    left: Tensor, right: Tensor, left_index: Tensor | None = None, right_index: Tensor | None = None
) -> Tensor:
    """Return `left[left_index] + right[right_index]`. Without an index, every row is taken."""
    out: Tensor = torch.ops.pyg.sampled_op(left, right, left_index, right_index, "add")
    return out


def sampled_sub(
    left: Tensor, right: Tensor, left_index: Tensor | None = None, right_index: Tensor | None = None
) -> Tensor:
    """Return `left[left_index] - right[right_index]`."""
    out: Tensor = torch.ops.pyg.sampled_op(left, right, left_index, right_index, "sub")
    return out


def sampled_mul(
    left: Tensor, right: Tensor, left_index: Tensor | None = None, right_index: Tensor | None = None
) -> Tensor:
    """Return `left[left_index] * right[right_index]`."""
    out: Tensor = torch.ops.pyg.sampled_op(left, right, left_index, right_index, "mul")
    return out


def sampled_div(
    left: Tensor, right: Tensor, left_index: Tensor | None = None, right_index: Tensor | None = None
) -> Tensor:
    """Return `left[left_index] / right[right_index]`."""
    out: Tensor = torch.ops.pyg.sampled_op(left, right, left_index, right_index, "div")
    return out


provide(
    "pyg",
    sampled_op,
    index_sort=("(Tensor indices, int? max=None) -> (Tensor, Tensor)", index_sort),
)
