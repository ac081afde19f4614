"""The links of a layer, and the cache through which layers share them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._torch.private import version_of

from ..deform.modules import for_axes
from . import operators

Sizes = tuple[int, ...]


class Window(NamedTuple):
    """Everything about a layer that decides its links."""

    kind: str  # "submanifold", "strided" or "transposed".
    kernel_size: Sizes
    stride: Sizes
    padding: Sizes
    dilation: Sizes

    def __str__(self) -> str:
        settings = f"kernel_size {list(self.kernel_size)}, dilation {list(self.dilation)}"
        if self.kind != "submanifold":
            settings += f", stride {list(self.stride)}, padding {list(self.padding)}"
        return f"{self.kind}, {settings}"

    def out_shape(self, spatial_shape: Sequence[int]) -> list[int]:
        axes = zip(spatial_shape, *self[1:], strict=True)
        if self.kind == "strided":
            return [(size + 2 * p - d * (k - 1) - 1) // s + 1 for size, k, s, p, d in axes]
        if self.kind == "transposed":
            return [(size - 1) * s - 2 * p + k for size, k, s, p, _ in axes]
        return list(spatial_shape)


def checked_window(
    layer: str, kind: str, axes: int, kernel_size: Any, stride: Any, padding: Any, dilation: Any
) -> Window:
    """Repeat lone numbers for each axis, and refuse what no input could make valid."""
    if axes not in (1, 2, 3):
        raise refusal(layer, f"the grid has {axes!r} axes; expected 1, 2 or 3")
    window = Window(
        kind,
        for_axes(layer, "kernel_size", kernel_size, axes),
        for_axes(layer, "stride", stride, axes),
        for_axes(layer, "padding", padding, axes, least=0),
        for_axes(layer, "dilation", dilation, axes),
    )
    if kind == "submanifold" and not all(size % 2 for size in window.kernel_size):
        raise refusal(
            layer, f"kernel_size is {kernel_size}; a submanifold kernel must be odd on every axis"
        )
    return window


class Links(NamedTuple):
    source: Tensor
    target: Tensor
    ptr: Tensor

    def reversed(self) -> "Links":
        return Links(self.target, self.source, self.ptr)


def _search(
    names: str, indices: Tensor, spatial_shape: Sizes, batch_size: int, window: Window
) -> tuple[Tensor | None, Links]:
    grid = names, indices, spatial_shape, batch_size
    if window.kind == "submanifold":
        return None, Links(*operators.submanifold_links(*grid, window.kernel_size, window.dilation))
    out_indices, *links = operators.strided_links(*grid, *window[1:], window.kind == "transposed")
    return out_indices, Links(*links)


def are_equal(a: Tensor, b: Tensor) -> bool:
    return (a.device, a.dtype) == (b.device, b.dtype) and torch.equal(a, b)


class LinkCache:
    """The links that were found for one tensor of indices. Editing or replacing it drops them."""

    def __init__(self) -> None:
        self._indices: Tensor | None = None
        self._version: int | None = None
        self._found: dict[tuple[Sizes, int, Window], tuple[Tensor | None, Links]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copied tensor counts its versions afresh, so a copy of the cache starts empty."""
        return LinkCache, ()

    def _follow(self, indices: Tensor) -> None:
        known, version = self._indices, version_of(indices)
        if version is None:  # So a copy is kept, to compare.
            if self._version is None and known is not None and are_equal(known, indices):
                return
            indices = indices.clone()
        elif known is indices and version == self._version:
            return
        # The links go first, so that no other thread finds the old ones under the new indices.
        self._found = {}
        self._indices, self._version = indices, version

    def find(
        self, names: str, indices: Tensor, spatial_shape: Sizes, batch_size: int, window: Window
    ) -> tuple[Tensor, Links]:
        """Return the output voxels and the links."""
        self._follow(indices)
        key = spatial_shape, batch_size, window
        found = self._found.get(key)
        if found is None or (found[1].ptr.is_inference() and torch.is_grad_enabled()):
            found = self._found[key] = _search(names, indices, spatial_shape, batch_size, window)
        out_indices, links = found
        # A copy, since models edit a layer's indices in place.
        return indices if out_indices is None else out_indices.clone(), links
