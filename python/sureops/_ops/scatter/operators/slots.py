"""How an index divides a tensor into slots, as derivatives, fake kernels and torch.vmap need it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from sureops._torch.fakes import dynamic_size


@dataclass
class Slots:
    """`form` is "scatter", "coo" or "csr"; see sure_slots."""

    names: str
    index: Tensor
    form: str
    dim: int

    def axis(self, rank: int) -> int:
        return self.dim % rank if self.form == "scatter" else self.index.dim() - 1

    def size(self, shape: Sequence[int]) -> int:
        """Return the entry of `shape` on the axis."""
        return shape[self.axis(len(shape))]

    def resized(self, src: Tensor, size: int) -> Tensor:
        """Return an empty tensor like `src`, but with `size` entries on the axis."""
        shape = list(src.shape)
        shape[self.axis(src.dim())] = size
        return src.new_empty(shape)

    def shape_of_index(self, shape: torch.Size) -> list[int]:
        """Return `shape`, with 1 on the axes along which the index is only broadcast."""
        axis = self.axis(len(shape))
        sizes = [1] * (axis if self.index.dim() == 1 else 0) + list(self.index.shape)
        sizes += [1] * (len(shape) - len(sizes))
        sizes[axis] = shape[axis]
        return sizes


def fake_reduction(
    src: Tensor, index: Tensor, form: str, dim: int, size: int | None, initial: Tensor | None
) -> Tensor:
    slots = Slots("", index, form, dim)
    if form == "csr":
        size = 0 if index.shape[-1] == 0 else index.shape[-1] - 1
    elif initial is not None:
        size = initial.shape[slots.axis(src.dim())]
    return slots.resized(src, dynamic_size() if size is None else size)


def batch_dim(dim: int) -> dict[str, Any]:
    """Under torch.vmap, the batch is one more leading axis."""
    return {"dim": dim if dim < 0 else dim + 1}


def batch_index(src: Tensor, index: Tensor, dim: int) -> dict[str, Any]:
    if index.dim() == 2:  # It was 1-D, so it lies along `dim`.
        index = index[(slice(None), *[None] * (dim % (src.dim() - 1)))]
    return {"index": index, **batch_dim(dim)}


def batch_slots(
    src: Tensor, index: Tensor, form: str, dim: int, initial: Tensor | None
) -> dict[str, Any]:
    changes = batch_index(src, index, dim) if form == "scatter" else {}
    return {"initial": None if initial is None else initial.contiguous(), **changes}
