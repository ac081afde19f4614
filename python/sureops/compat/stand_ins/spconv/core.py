"""The sparse tensor."""

import enum
import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from sureops._ops.sparse_conv.voxels import SparseVoxels

__all__ = ["ConvAlgo", "SparseConvTensor"]


class ConvAlgo(enum.Enum):
    """Layers accept these, and have one algorithm."""

    Native = 0
    MaskImplicitGemm = 1
    MaskSplitImplicitGemm = 2


class SparseConvTensor(SparseVoxels):
    """Sparse voxels, and the links that layers have stored under their `indice_key`."""

    def __init__(
        self,
        features: Tensor,
        indices: Tensor,
        spatial_shape: Iterable[Any],
        batch_size: int,
        grid: Any = None,
        voxel_num: Any = None,
        indice_dict: dict[Any, Any] | None = None,
        benchmark: bool = False,
        permanent_thrust_allocator: bool = False,
        enable_timer: bool = False,
        force_algo: ConvAlgo | None = None,
    ) -> None:
        if isinstance(indices, Tensor) and indices.dtype == torch.int64:
            # Saturating keeps a value that does not fit outside every grid.
            limits = torch.iinfo(torch.int32)
            indices = indices.clamp(limits.min, limits.max).int()
        if isinstance(spatial_shape, Iterable):  # Models work extents out in floats too.
            spatial_shape = [int(extent) for extent in spatial_shape]
        super().__init__(features, indices, spatial_shape, int(batch_size))
        self.grid, self.voxel_num, self.benchmark = grid, voxel_num, benchmark
        self.indice_dict = {} if indice_dict is None else indice_dict

    @classmethod
    def from_dense(cls, x: Tensor) -> "SparseConvTensor":
        """Keep the cells of (batch, *spatial_shape, channels) that have a channel other than 0."""
        indices = x.ne(0).any(-1).nonzero()
        return cls(x[indices.unbind(1)], indices, x.shape[1:-1], x.shape[0])

    @property
    def spatial_size(self) -> int:
        return math.prod(self.spatial_shape)

    @property
    def sparity(self) -> float:
        """The share of cells that are occupied, in the original's spelling."""
        return len(self.indices) / self.spatial_size / self.batch_size

    def find_indice_pair(self, key: Any) -> Any:
        return self.indice_dict.get(key)

    def shadow_copy(self) -> "SparseConvTensor":
        return self.replace_feature(self.features)
