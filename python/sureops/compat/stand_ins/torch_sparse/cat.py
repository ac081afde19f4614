"""Concatenation: stacked, side by side, or as the blocks of a diagonal."""

# ruff: noqa: F811

import torch
from torch import Tensor

from ._script import overload
from .storage import SparseStorage
from .tensor import SparseTensor, axis_of, values_of


def _joined(parts: list[Tensor], count: int) -> Tensor | None:
    """Return None unless each of the `count` matrices had its part."""
    return torch.cat(parts) if len(parts) == count else None


def _collect(parts: list[Tensor], part: Tensor | None, shift: int = 0) -> None:
    if part is not None:
        parts.append(part + shift if shift != 0 else part)


def _collect_offsets(parts: list[Tensor], offsets: Tensor | None, shift: int) -> None:
    """The first offset of a later matrix is the last of the one before."""
    if offsets is not None:
        _collect(parts, offsets[1:] if len(parts) > 0 else offsets, shift)


def _concatenated(tensors: list[SparseTensor], down: bool, across: bool) -> SparseTensor:
    """Move each matrix below the one before, or to its right, or both."""
    parts: dict[str, list[Tensor]] = {}
    caches = ["rowcount", "colptr", "colcount", "csr2csc", "csc2csr"]
    for name in ["row", "rowptr", "col", "value"] + caches:  # noqa: RUF005
        parts[name] = []
    have_rowptr = [tensor.storage.has_rowptr() for tensor in tensors]
    needs_rows = not (down and all(have_rowptr))
    rows, columns, entries = 0, 0, 0
    for tensor in tensors:
        old = tensor.storage
        height, width = old.sparse_sizes()
        _collect(parts["row"], old.row() if needs_rows else old._row, rows if down else 0)
        _collect(parts["col"], old._col, columns if across else 0)
        _collect(parts["value"], old._value)
        if down:
            _collect_offsets(parts["rowptr"], old._rowptr, entries)
            _collect(parts["rowcount"], old._rowcount)
        if across:
            _collect_offsets(parts["colptr"], old._colptr, entries)
            _collect(parts["colcount"], old._colcount)
        if down and across:
            _collect(parts["csr2csc"], old._csr2csc, entries)
            _collect(parts["csc2csr"], old._csc2csr, entries)
        rows = rows + height if down else max(rows, height)
        columns = columns + width if across else max(columns, width)
        entries += tensor.nnz()
    count = len(tensors)
    storage = SparseStorage(
        row=_joined(parts["row"], count),
        rowptr=_joined(parts["rowptr"], count),
        col=_joined(parts["col"], count),
        value=_joined(parts["value"], count),
        sparse_sizes=(rows, columns),
        rowcount=_joined(parts["rowcount"], count),
        colptr=_joined(parts["colptr"], count),
        colcount=_joined(parts["colcount"], count),
        csr2csc=_joined(parts["csr2csc"], count),
        csc2csr=_joined(parts["csc2csr"], count),
        is_sorted=down,
        trust_data=True,
    )
    return tensors[0].from_storage(storage)


def cat_first(tensors: list[SparseTensor]) -> SparseTensor:
    return _concatenated(tensors, True, False)


def cat_second(tensors: list[SparseTensor]) -> SparseTensor:
    return _concatenated(tensors, False, True)


def cat_diag(tensors: list[SparseTensor]) -> SparseTensor:
    return _concatenated(tensors, True, True)


def _cat_along(tensors: list[SparseTensor], dim: int) -> SparseTensor:
    axis = axis_of(tensors[0], dim)
    if axis < 2:
        return _concatenated(tensors, axis == 0, axis == 1)
    value = torch.cat([values_of(tensor) for tensor in tensors], axis - 1)
    return tensors[0].set_value(value, "coo")


def _cat_along_both(tensors: list[SparseTensor], dims: list[int]) -> SparseTensor:
    if sorted(dims) != [0, 1]:
        raise ValueError(f"cat: dim is {dims}; two axes must be 0 and 1")
    return cat_diag(tensors)


@overload
def cat(tensors: list[SparseTensor], dim: int) -> SparseTensor:
    pass


@overload
def cat(tensors: list[SparseTensor], dim: tuple[int, int]) -> SparseTensor:
    pass


@overload
def cat(tensors: list[SparseTensor], dim: list[int]) -> SparseTensor:
    pass


def cat(tensors: list[SparseTensor], dim: int | tuple[int, int] | list[int]) -> SparseTensor:
    """Join matrices along an axis, or along (0, 1) as the blocks of a diagonal.

    The result has values if all of them do. Along an axis of the values, their entries must match.
    """
    if len(tensors) == 0:
        raise ValueError("cat: tensors is empty")
    return _cat_along(tensors, dim) if isinstance(dim, int) else _cat_along_both(tensors, list(dim))
