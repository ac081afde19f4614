"""How an index divides a tensor into slots, as the derivatives and fake kernels need it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sureops.torch._operator import dynamic_size


@dataclass
class Slots:
    """`form` is "scatter", "coo" or "csr"; see sure_slots."""

    names: str
    index: Tensor
    form: str
    dim: int

    def axis(self, rank: int) -> int:
        return self.dim % rank if self.form == "scatter" else self.index.dim() - 1

    def resized(self, src: Tensor, size: int, dtype: torch.dtype | None = None) -> Tensor:
        """Return an empty tensor like `src`, but with `size` entries on the axis."""
        shape = list(src.shape)
        shape[self.axis(src.dim())] = size
        return src.new_empty(shape, dtype=dtype)

    def count(self, rank: int, dim_size: int | None, initial: Tensor | None) -> int:
        """Return the number of slots, without reading the index."""
        if self.form == "csr":
            return 0 if self.index.shape[-1] == 0 else self.index.shape[-1] - 1
        if initial is not None:
            return initial.shape[self.axis(rank)]
        count: int = dynamic_size() if dim_size is None else dim_size
        return count

    def shape_of_index(self, shape: torch.Size) -> list[int]:
        """Return `shape`, with 1 on the axes along which the index is only broadcast."""
        axis = self.axis(len(shape))
        sizes = [1] * (axis if self.index.dim() == 1 else 0) + list(self.index.shape)
        sizes += [1] * (len(shape) - len(sizes))
        sizes[axis] = shape[axis]
        return sizes
