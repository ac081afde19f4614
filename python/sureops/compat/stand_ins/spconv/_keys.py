"""The links that layers store and find under their `indice_key`."""

from typing import Any, NamedTuple

from torch import Tensor

from sureops._errors import InputError, refusal
from sureops._ops.sparse_conv.links import LinkCache, Links, Window

from .core import SparseConvTensor


class Voxels(NamedTuple):
    """One side of a layer. It has no features, which would keep their graph alive."""

    indices: Tensor
    spatial_shape: list[int]
    rows: int
    cache: LinkCache

    @staticmethod
    def of(x: SparseConvTensor) -> "Voxels":
        return Voxels(x.indices, list(x.spatial_shape), x.indices.shape[0], x._cache)

    def in_batch_of(self, x: SparseConvTensor) -> SparseConvTensor:
        result = x._moved(self.indices, list(self.spatial_shape))
        result._cache = self.cache
        return result


class Entry(NamedTuple):
    """A value of `indice_dict`."""

    window: Window
    links: Links
    input: Voxels
    output: Voxels


def _conflict(layer: str, key: Any, entry: Entry, problem: str) -> InputError:
    return refusal(layer, f"indice_key {key!r} holds links ({entry.window}), but {problem}")


def _check_voxels(layer: str, key: Any, entry: Entry, stored: Voxels, x: SparseConvTensor) -> None:
    x._check_rows(layer)
    if (stored.rows, stored.spatial_shape) != (len(x.indices), list(x.spatial_shape)):
        raise _conflict(
            layer,
            key,
            entry,
            f"they are for {stored.rows} rows in spatial_shape {stored.spatial_shape}, and the "
            f"input has {len(x.indices)} rows in {list(x.spatial_shape)}",
        )


def link(
    layer: str, x: SparseConvTensor, window: Window, key: Any, is_version_1: bool
) -> tuple[SparseConvTensor, Entry]:
    """Return a layer's output, whose features the caller sets, and its links."""
    entry = None if key is None else x.indice_dict.get(key)
    if entry is None:
        out, links = x._link(layer, window)
        return out, Entry(window, links, Voxels.of(x), Voxels.of(out))
    if not is_version_1 and window.kind != "submanifold":
        raise _conflict(layer, key, entry, f"this layer ({window}) needs a key of its own")
    if not is_version_1 and window != entry.window:
        raise _conflict(layer, key, entry, f"this layer has other settings ({window})")
    _check_voxels(layer, key, entry, entry.input, x)
    is_in_place = entry.window.kind == "submanifold"
    return x.shadow_copy() if is_in_place else entry.output.in_batch_of(x), entry


def store(out: SparseConvTensor, key: Any, entry: Entry, is_version_1: bool) -> None:
    """Version 1 shares one dictionary between a layer's input and output. Version 2 copies it."""
    if not is_version_1:
        out.indice_dict = dict(out.indice_dict)
    if key is not None:
        out.indice_dict[key] = entry


def link_back(
    layer: str, x: SparseConvTensor, window: Window, key: Any
) -> tuple[SparseConvTensor, Entry]:
    """Like link(), for an inverse convolution. The entry is that of the layer which it undoes."""
    entry = None if key is None else x.indice_dict.get(key)
    if entry is None:
        raise refusal(
            layer, f"indice_key is {key!r}, but the input has only the keys {list(x.indice_dict)}"
        )
    if entry.window.kind == "submanifold":
        raise _conflict(layer, key, entry, "an inverse needs those of a strided layer or a pool")
    if entry.window.kernel_size != window.kernel_size:
        raise _conflict(layer, key, entry, f"this layer has kernel_size {list(window.kernel_size)}")
    _check_voxels(layer, key, entry, entry.output, x)
    return entry.input.in_batch_of(x), entry
