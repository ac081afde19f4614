"""A matrix's entries, sorted by row and then column, with the indices derived from them."""

import warnings

import torch
from torch import Tensor

from ._kernels import sort_by_row
from ._script import without_deprecation

layouts = ["coo", "csr", "csc"]


def get_layout(layout: str | None = None) -> str:
    """Check the name of an order of entries. "coo" and "csr" are the same order."""
    if layout is None:
        warnings.warn('no `layout` was given, so "coo" is assumed', stacklevel=2)
        return "coo"
    if layout not in ["coo", "csr", "csc"]:
        raise ValueError(f"layout is '{layout}'; expected coo, csr or csc")
    return layout


def _checked_index(name: str, index: Tensor | None, length: int, col: Tensor) -> Tensor | None:
    if index is None:
        return None
    if index.dtype != torch.long or index.dim() != 1 or index.size(0) != length:
        raise ValueError(
            f"SparseStorage: {name} has shape {list(index.shape)} and dtype {index.dtype}; "
            f"expected {length} elements of int64"
        )
    if index.device != col.device:
        raise ValueError(f"SparseStorage: {name} is on {index.device}, but col is on {col.device}")
    return index.contiguous()


def _checked_value(value: Tensor | None, col: Tensor) -> Tensor | None:
    if value is None:
        return None
    if value.dim() == 0 or value.size(0) != col.size(0):
        raise ValueError(
            f"SparseStorage: value has shape {list(value.shape)}, but col has {col.size(0)} "
            "entries; it needs one for each"
        )
    if value.device != col.device:
        raise ValueError(f"SparseStorage: value is on {value.device}, but col is on {col.device}")
    return value.contiguous()


def _summary(row: Tensor, col: Tensor, rows: int | None, columns: int | None) -> list[int]:
    names = "SparseStorage rows=sparse_sizes[0] columns=sparse_sizes[1]"
    summary: list[int] = torch.ops.sureops._coo_summary(names, row, col, rows, columns).tolist()
    return summary


def _resized(cache: Tensor | None, length: int, padding: int) -> Tensor | None:
    if cache is None:
        return None
    if length <= cache.size(0):
        return cache[:length]
    return torch.cat([cache, cache.new_full([length - cache.size(0)], padding)])


def take(value: Tensor | None, source: Tensor) -> Tensor | None:
    """Return the values of the entries `source`, if there are values."""
    return None if value is None else value.index_select(0, source)


class SparseStorage:
    """The entries of a sparse matrix. Give `col`, and `row` or `rowptr` or both.

    Entries are sorted unless `is_sorted`, and checked against `sparse_sizes` unless `trust_data`.
    `csr2csc` lists them by column, and `csc2csr` is its inverse. What is not given is computed when
    it is first asked for, and kept. Pickles hold these attributes by name.
    """

    _row: Tensor | None
    _rowptr: Tensor | None
    _col: Tensor
    _value: Tensor | None
    _sparse_sizes: tuple[int, int]
    _rowcount: Tensor | None
    _colptr: Tensor | None
    _colcount: Tensor | None
    _csr2csc: Tensor | None
    _csc2csr: Tensor | None

    def __init__(
        self,
        row: Tensor | None = None,
        rowptr: Tensor | None = None,
        col: Tensor | None = None,
        value: Tensor | None = None,
        sparse_sizes: tuple[int | None, int | None] | None = None,
        rowcount: Tensor | None = None,
        colptr: Tensor | None = None,
        colcount: Tensor | None = None,
        csr2csc: Tensor | None = None,
        csc2csr: Tensor | None = None,
        is_sorted: bool = False,
        trust_data: bool = False,
    ) -> None:
        if col is None or (row is None and rowptr is None):
            raise ValueError("SparseStorage: it needs col, and one of row and rowptr")
        entries = col.numel()
        _checked_index("col", col, entries, col)
        col = col.contiguous()
        row = _checked_index("row", row, entries, col)
        value = _checked_value(value, col)

        rows: int | None = None
        columns: int | None = None
        if sparse_sizes is not None:
            rows, columns = sparse_sizes[0], sparse_sizes[1]
        if rowptr is not None:
            if rows is None:
                rows = max(rowptr.numel() - 1, 0)
            checked_rowptr = _checked_index("rowptr", rowptr, rows + 1, col)
            if row is None and not is_sorted:
                names = "SparseStorage ptr=rowptr length=len(col)"
                row = torch.ops.sureops._ptr2ind(names, rowptr, entries)
            rowptr = checked_rowptr

        if rows is not None and columns is not None and trust_data and is_sorted:
            sizes = int(rows), int(columns)
        elif row is None:
            assert rows is not None
            sizes = int(rows), _summary(col.new_zeros(1).expand(entries), col, 1, columns)[1]
        else:
            summary = _summary(row, col, rows, columns)
            sizes = summary[0], summary[1]
            if not is_sorted and summary[2] == 0:
                row, col, order = torch.ops.sureops.coo_sort(row, col, sizes[0], sizes[1])
                value = take(value, order)
                csr2csc, csc2csr = None, None

        self._row = row
        self._rowptr = rowptr
        self._col = col
        self._value = value
        self._sparse_sizes = sizes
        self._rowcount = _checked_index("rowcount", rowcount, sizes[0], col)
        self._colptr = _checked_index("colptr", colptr, sizes[1] + 1, col)
        self._colcount = _checked_index("colcount", colcount, sizes[1], col)
        self._csr2csc = _checked_index("csr2csc", csr2csc, entries, col)
        self._csc2csr = _checked_index("csc2csr", csc2csr, entries, col)

    @classmethod
    def empty(cls) -> "SparseStorage":
        nothing = torch.zeros(0, dtype=torch.long)
        return SparseStorage(
            nothing, None, nothing.clone(), None, (0, 0), None, None, None, None, None, True, True
        )

    # TorchScript does not know a class's default arguments until it has compiled all its methods.
    def _from_entries(
        self, row: Tensor, col: Tensor, value: Tensor | None, sizes: tuple[int, int]
    ) -> "SparseStorage":
        return SparseStorage(row, None, col, value, sizes, None, None, None, None, None, True, True)

    def _tensors(self) -> list[Tensor | None]:
        return [
            self._row,
            self._rowptr,
            self._col,
            self._value,
            self._rowcount,
            self._colptr,
            self._colcount,
            self._csr2csc,
            self._csc2csr,
        ]

    def _from_tensors(self, tensors: list[Tensor | None]) -> "SparseStorage":
        """The inverse of `_tensors`."""
        row, rowptr, col, value, rowcount, colptr, colcount, csr2csc, csc2csr = tensors
        return SparseStorage(
            row=row,
            rowptr=rowptr,
            col=col,
            value=value,
            sparse_sizes=self._sparse_sizes,
            rowcount=rowcount,
            colptr=colptr,
            colcount=colcount,
            csr2csc=csr2csc,
            csc2csr=csc2csr,
            is_sorted=True,
            trust_data=True,
        )

    def has_row(self) -> bool:
        return self._row is not None

    def has_rowptr(self) -> bool:
        return self._rowptr is not None

    def has_value(self) -> bool:
        return self._value is not None

    def has_rowcount(self) -> bool:
        return self._rowcount is not None

    def has_colptr(self) -> bool:
        return self._colptr is not None

    def has_colcount(self) -> bool:
        return self._colcount is not None

    def has_csr2csc(self) -> bool:
        return self._csr2csc is not None

    def has_csc2csr(self) -> bool:
        return self._csc2csr is not None

    def row(self) -> Tensor:
        row = self._row
        if row is None:
            names = "SparseStorage ptr=rowptr length=len(col)"
            row = torch.ops.sureops._ptr2ind(names, self._rowptr, self._col.numel())
            self._row = row
        return row

    def rowptr(self) -> Tensor:
        rowptr = self._rowptr
        if rowptr is None:
            names = "SparseStorage index=row size=sparse_sizes[0]"
            rowptr = torch.ops.sureops._ind2ptr(names, self._row, self._sparse_sizes[0])
            self._rowptr = rowptr
        return rowptr

    def col(self) -> Tensor:
        return self._col

    def value(self) -> Tensor | None:
        return self._value

    def rowcount(self) -> Tensor:
        rowcount = self._rowcount
        if rowcount is None:
            rowcount = self.rowptr().diff()
            self._rowcount = rowcount
        return rowcount

    def _sort_by_column(self, with_colptr: bool) -> tuple[Tensor, Tensor]:
        names, col = "SparseStorage row=col rows=sparse_sizes[1]", self._col
        wanted = [True, with_colptr, False, False]
        order, colptr, _, _ = sort_by_row(
            names, col, col[:1].expand_as(col), self._sparse_sizes[1], None, wanted
        )
        return colptr, order

    def _transposed(self) -> tuple[Tensor, Tensor]:
        """Return `colptr` and `csr2csc`, which one sort gives together."""
        if self._colptr is None and self._csr2csc is None:
            colptr, order = self._sort_by_column(True)
            self._colptr = colptr
            self._csr2csc = order
        return self.colptr(), self.csr2csc()

    def colcount(self) -> Tensor:
        colcount, colptr = self._colcount, self._colptr
        if colcount is None:
            if colptr is None:
                ones = self._col.new_ones(1).expand_as(self._col)
                colcount = torch.ops.sureops.scatter_sum(
                    ones, self._col, 0, None, self._sparse_sizes[1]
                )
            else:
                colcount = colptr.diff()
            self._colcount = colcount
        return colcount

    def colptr(self) -> Tensor:
        colptr = self._colptr
        if colptr is None:
            colptr = torch.cat([self._col.new_zeros(1), self.colcount().cumsum(0)])
            self._colptr = colptr
        return colptr

    def csr2csc(self) -> Tensor:
        csr2csc = self._csr2csc
        if csr2csc is None:
            csr2csc = self._sort_by_column(False)[1]
            self._csr2csc = csr2csc
        return csr2csc

    def csc2csr(self) -> Tensor:
        csc2csr = self._csc2csr
        if csc2csr is None:
            order = self.csr2csc()
            positions = torch.arange(order.numel(), device=order.device)
            csc2csr = torch.empty_like(order).scatter_(0, order, positions)
            self._csc2csr = csc2csr
        return csc2csr

    def fill_cache_(self) -> "SparseStorage":
        self.row()
        self.rowcount()
        self._transposed()
        self.colcount()
        self.csc2csr()
        return self

    def clear_cache_(self) -> "SparseStorage":
        """Drop what was derived, except `row` and `rowptr`."""
        self._rowcount = None
        self._colptr = None
        self._colcount = None
        self._csr2csc = None
        self._csc2csr = None
        return self

    def cached_keys(self) -> list[str]:
        keys: list[str] = []
        caches = self._tensors()[4:]
        for i, key in enumerate(["rowcount", "colptr", "colcount", "csr2csc", "csc2csr"]):
            if caches[i] is not None:
                keys.append(key)
        return keys

    def num_cached_keys(self) -> int:
        return len(self.cached_keys())

    def set_value_(self, value: Tensor | None, layout: str | None = None) -> "SparseStorage":
        """Replace the values by ones that come in the order `layout`."""
        value = _checked_value(value, self._col)
        if value is not None and get_layout(layout) == "csc":
            value = take(value, self.csc2csr())
        self._value = value
        return self

    def set_value(self, value: Tensor | None, layout: str | None = None) -> "SparseStorage":
        if value is not None and layout is not None and layout == "csc":
            self.csc2csr()  # So that both keep it.
        return self.copy().set_value_(value, layout)

    def sparse_sizes(self) -> tuple[int, int]:
        return self._sparse_sizes

    def sparse_size(self, dim: int) -> int:
        return self._sparse_sizes[dim]

    def sparse_resize(self, sparse_sizes: tuple[int, int]) -> "SparseStorage":
        """Add or drop empty rows and columns at the end."""
        rows, columns = sparse_sizes
        entries = self._col.numel()
        return SparseStorage(
            row=self._row,
            rowptr=_resized(self._rowptr, rows + 1, entries),
            col=self._col,
            value=self._value,
            sparse_sizes=(rows, columns),
            rowcount=_resized(self._rowcount, rows, 0),
            colptr=_resized(self._colptr, columns + 1, entries),
            colcount=_resized(self._colcount, columns, 0),
            csr2csc=self._csr2csc,
            csc2csr=self._csc2csr,
            is_sorted=True,
            trust_data=True,
        )

    def sparse_reshape(self, num_rows: int, num_cols: int) -> "SparseStorage":
        """Keep each entry's row-major position. One size may be -1."""
        old_rows, old_columns = self._sparse_sizes
        total = old_rows * old_columns
        rows = total // num_cols if num_rows == -1 and num_cols > 0 else num_rows
        columns = total // num_rows if num_cols == -1 and num_rows > 0 else num_cols
        if rows < 0 or columns < 0 or rows * columns != total:
            raise ValueError(
                f"sparse_reshape: cannot make {num_rows} x {num_cols} of {old_rows} x {old_columns}"
            )
        position = self.row() * old_columns + self._col
        row = position.div(columns, rounding_mode="floor")
        return self._from_entries(row, position - row * columns, self._value, (rows, columns))

    def is_coalesced(self) -> bool:
        rows, columns = self._sparse_sizes
        return _summary(self.row(), self._col, rows, columns)[3] == 1

    def coalesce(self, reduce: str = "add") -> "SparseStorage":
        """Merge the entries at each position."""
        rows, columns = self._sparse_sizes
        _, _, is_sorted, is_distinct = _summary(self.row(), self._col, rows, columns)
        if is_distinct == 1:
            return self
        row, col, slots = torch.ops.sureops.coo_coalesce(self.row(), self._col, rows, columns)
        value = self._value
        if value is not None:
            if is_sorted == 1:  # Its mean of integers rounds towards zero.
                value = torch.ops.sureops.segment_coo(value, slots, None, col.numel(), reduce)
            else:
                value = torch.ops.sureops.scatter(value, slots, 0, None, col.numel(), reduce)
        return self._from_entries(row, col, value, (rows, columns))

    def copy(self) -> "SparseStorage":
        """Return another storage of the same tensors."""
        return self._from_tensors(self._tensors())

    def clone(self) -> "SparseStorage":
        copies: list[Tensor | None] = [None if x is None else x.clone() for x in self._tensors()]
        return self._from_tensors(copies)

    def type(self, dtype: torch.dtype, non_blocking: bool = False) -> "SparseStorage":
        value = self._value
        if value is None or value.dtype == dtype:
            return self
        return self.set_value(value.to(dtype, non_blocking=non_blocking), "coo")

    def type_as(self, tensor: Tensor, non_blocking: bool = False) -> "SparseStorage":
        return self.type(tensor.dtype, non_blocking)

    def to_device(self, device: torch.device, non_blocking: bool = False) -> "SparseStorage":
        if device == self._col.device:
            return self
        moved: list[Tensor | None] = [
            None if x is None else x.to(device, non_blocking=non_blocking) for x in self._tensors()
        ]
        return self._from_tensors(moved)

    def device_as(self, tensor: Tensor, non_blocking: bool = False) -> "SparseStorage":
        return self.to_device(tensor.device, non_blocking)

    def cuda(self) -> "SparseStorage":
        return self.device_as(self._col[:0].cuda(), False)

    def pin_memory(self) -> "SparseStorage":
        pinned: list[Tensor | None] = [
            None if x is None else x.pin_memory() for x in self._tensors()
        ]
        return self._from_tensors(pinned)

    def is_pinned(self) -> bool:
        pinned = [True if x is None else x.is_pinned() for x in self._tensors()]
        return all(pinned)

    @torch.jit.unused
    def share_memory_(self) -> None:
        for tensor in self._tensors():
            if tensor is not None:
                tensor.share_memory_()

    @torch.jit.unused
    def is_shared(self) -> bool:
        return all(tensor is None or tensor.is_shared() for tensor in self._tensors())


with without_deprecation():
    torch.jit.script(SparseStorage)
