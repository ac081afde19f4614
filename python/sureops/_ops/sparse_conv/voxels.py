"""The tensor that sparse layers pass on."""

import copy
import operator
from collections.abc import Iterable
from typing import Any, TypeVar

from torch import Tensor

from sureops._errors import refusal

from . import operators
from .links import LinkCache, Links, Window

__all__ = ["SparseVoxels"]

Self = TypeVar("Self", bound="SparseVoxels")


def _integers(names: str, spatial_shape: Any) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, spatial_shape))
    except TypeError:
        raise refusal(
            names, f"spatial_shape is {spatial_shape!r}; expected an integer for each axis"
        ) from None


class SparseVoxels:
    """The occupied cells of a batch of grids, with a row of features for each.

    Layers check the attributes as they use them, and keep the links that they find here, for later
    layers with the same voxels. Editing `indices` in place, or replacing it, drops those links.

    Parameters
    ----------
    features : Tensor
        Floats of shape (N, C).
    indices : Tensor
        int32 or int64 of shape (N, 1 + D): each voxel's sample, then its coordinates. Rows come in
        any order, and may repeat.
    spatial_shape : sequence of int
        The grid's extent on each of its D axes, where D is 1, 2 or 3.
    batch_size : int
        The number of samples.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import SparseVoxels
    >>> x = SparseVoxels(torch.tensor([[1.0], [-2]]), torch.tensor([[0, 2], [0, 0]]), [3], 1)
    >>> x.replace_feature(x.features.abs()).dense().tolist()
    [[[2.0, 0.0, 1.0]]]
    """

    def __init__(
        self, features: Tensor, indices: Tensor, spatial_shape: Iterable[int], batch_size: int
    ) -> None:
        self.features, self.indices, self.batch_size = features, indices, batch_size
        self.spatial_shape = list(_integers(type(self).__name__, spatial_shape))
        self._cache = LinkCache()

    def replace_feature(self: Self, features: Tensor) -> Self:
        """Return the same voxels with other features."""
        result = copy.copy(self)
        result.features = features
        return result

    def dense(self, channels_first: bool = True) -> Tensor:
        """Return the whole grids, as `sparse_to_dense` does."""
        names = f"{type(self).__name__}.dense"
        self._check_rows(names)
        # A copy, so that `indices` can be edited before the backward pass.
        indices = self.indices.clone() if self.features.requires_grad else self.indices
        shape = _integers(names, self.spatial_shape)
        out: Tensor = operators.sparse_to_dense(
            names, self.features, indices, shape, self.batch_size, bool(channels_first)
        )
        return out

    def __add__(self: Self, other: "SparseVoxels | Tensor") -> Self:
        """Add features row by row."""
        addend = other.features if isinstance(other, SparseVoxels) else other
        return self.replace_feature(self.features + addend)

    __radd__ = __add__

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(features of shape {tuple(self.features.shape)}, "
            f"spatial_shape={self.spatial_shape}, batch_size={self.batch_size})"
        )

    def _check_rows(self, names: str) -> None:
        for name, value in (("features", self.features), ("indices", self.indices)):
            if not isinstance(value, Tensor):
                raise refusal(names, f"{name} is a {type(value).__name__}; expected a Tensor")
            if value.dim() != 2:
                raise refusal(names, f"{name} has shape {tuple(value.shape)}; expected 2-D")
        if len(self.features) != len(self.indices):
            raise refusal(
                names,
                f"features has {len(self.features)} rows, but indices has {len(self.indices)}; "
                "each voxel needs a row in both",
            )
        if self.features.device != self.indices.device:
            raise refusal(
                names,
                f"features is on {self.features.device}, but indices is on {self.indices.device}",
            )

    def _moved(self: Self, indices: Tensor, spatial_shape: list[int]) -> Self:
        """Return other voxels of the same batch. The caller sets their features."""
        result = copy.copy(self)
        result.indices, result.spatial_shape, result._cache = indices, spatial_shape, LinkCache()
        return result

    def _link(self: Self, names: str, window: Window) -> tuple[Self, Links]:
        """Return a layer's output voxels, whose features the caller sets, and its links."""
        self._check_rows(names)
        shape = _integers(names, self.spatial_shape)
        if len(shape) != len(window.kernel_size):
            raise refusal(
                names,
                f"spatial_shape is {list(shape)} and indices has {self.indices.shape[1]} columns, "
                f"but the layer has {len(window.kernel_size)} axes",
            )
        indices, links = self._cache.find(names, self.indices, shape, self.batch_size, window)
        if window.kind == "submanifold":
            return copy.copy(self), links
        return self._moved(indices, window.out_shape(shape)), links
