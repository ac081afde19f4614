"""The sparse matrix. The other modules add its remaining methods, through `method`."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

from ._script import without_deprecation
from .storage import SparseStorage, take
from .storage import get_layout as get_layout

Function = TypeVar("Function", bound=Callable[..., Any])


class SparseTensor:
    """A sparse matrix, whose entries may have no values (ones), numbers or tensors.

    Give `col`, and `row` or `rowptr`. The arguments are those of `SparseStorage`.
    """

    storage: SparseStorage

    def __init__(
        self,
        row: Tensor | None = None,
        rowptr: Tensor | None = None,
        col: Tensor | None = None,
        value: Tensor | None = None,
        sparse_sizes: tuple[int | None, int | None] | None = None,
        is_sorted: bool = False,
        trust_data: bool = False,
    ) -> None:
        self.storage = SparseStorage(
            row, rowptr, col, value, sparse_sizes, is_sorted=is_sorted, trust_data=trust_data
        )

    @classmethod
    def from_storage(cls, storage: SparseStorage) -> "SparseTensor":
        """Share its tensors, but not later changes to which tensors it holds."""
        sizes = storage.sparse_sizes()
        out = SparseTensor(
            storage._row, storage._rowptr, storage._col, storage._value, sizes, True, True
        )
        own = out.storage
        own._rowcount = storage._rowcount
        own._colptr = storage._colptr
        own._colcount = storage._colcount
        own._csr2csc = storage._csr2csc
        own._csc2csr = storage._csc2csr
        return out

    @classmethod
    def from_edge_index(
        cls,
        edge_index: Tensor,
        edge_attr: Tensor | None = None,
        sparse_sizes: tuple[int | None, int | None] | None = None,
        is_sorted: bool = False,
        trust_data: bool = False,
    ) -> "SparseTensor":
        row, col = edge_index[0], edge_index[1]
        return SparseTensor(row, None, col, edge_attr, sparse_sizes, is_sorted, trust_data)

    @classmethod
    def from_dense(cls, mat: Tensor, has_value: bool = True) -> "SparseTensor":
        """Keep the elements of the first two axes that are not all zero."""
        row, col = (mat.flatten(2).ne(0).any(2) if mat.dim() > 2 else mat).nonzero().unbind(1)
        value = mat[row, col] if has_value else None
        return SparseTensor(row, None, col, value, (mat.size(0), mat.size(1)), True, True)

    @classmethod
    def from_torch_sparse_coo_tensor(cls, mat: Tensor, has_value: bool = True) -> "SparseTensor":
        mat = mat.coalesce()
        index, value = mat.indices(), mat.values() if has_value else None
        return SparseTensor(index[0], None, index[1], value, (mat.size(0), mat.size(1)), True, True)

    @classmethod
    def from_torch_sparse_csr_tensor(cls, mat: Tensor, has_value: bool = True) -> "SparseTensor":
        rowptr, col = mat.crow_indices().long(), mat.col_indices().long()
        value = mat.values() if has_value else None
        return SparseTensor(None, rowptr, col, value, (mat.size(0), mat.size(1)), True, True)

    @classmethod
    def eye(
        cls,
        M: int,
        N: int | None = None,
        has_value: bool = True,
        dtype: torch.dtype | None = None,
        device: torch.device | None = None,
        fill_cache: bool = False,
    ) -> "SparseTensor":
        columns = M if N is None else N
        length = min(M, columns)
        index = torch.arange(length, device=device)
        rowptr = torch.arange(M + 1, device=device).clamp_(max=length)
        value = torch.ones(length, dtype=dtype, device=device) if has_value else None
        out = SparseTensor(index, rowptr, index, value, (M, columns), True, True)
        return out.fill_cache_() if fill_cache else out

    def coo(self) -> tuple[Tensor, Tensor, Tensor | None]:
        return self.storage.row(), self.storage.col(), self.storage.value()

    def csr(self) -> tuple[Tensor, Tensor, Tensor | None]:
        return self.storage.rowptr(), self.storage.col(), self.storage.value()

    def csc(self) -> tuple[Tensor, Tensor, Tensor | None]:
        """Return `colptr`, and the entries' rows and values by column."""
        colptr, order = self.storage._transposed()
        return colptr, self.storage.row().index_select(0, order), take(self.storage.value(), order)

    def copy(self) -> "SparseTensor":
        return self.from_storage(self.storage)

    def clone(self) -> "SparseTensor":
        return self.from_storage(self.storage.clone())

    def fill_cache_(self) -> "SparseTensor":
        self.storage.fill_cache_()
        return self

    def clear_cache_(self) -> "SparseTensor":
        self.storage.clear_cache_()
        return self

    def has_value(self) -> bool:
        return self.storage.has_value()

    def set_value_(self, value: Tensor | None, layout: str | None = None) -> "SparseTensor":
        self.storage.set_value_(value, layout)
        return self

    def set_value(self, value: Tensor | None, layout: str | None = None) -> "SparseTensor":
        return self.from_storage(self.storage.set_value(value, layout))

    def fill_value_(self, fill_value: float, dtype: torch.dtype | None = None) -> "SparseTensor":
        value = torch.full([self.nnz()], fill_value, dtype=dtype, device=self.device())
        return self.set_value_(value, "coo")

    def fill_value(self, fill_value: float, dtype: torch.dtype | None = None) -> "SparseTensor":
        return self.copy().fill_value_(fill_value, dtype)

    def _value_or_ones(self, dtype: torch.dtype | None) -> Tensor:
        value = self.storage.value()
        return torch.ones(self.nnz(), dtype=dtype, device=self.device()) if value is None else value

    def sparse_sizes(self) -> tuple[int, int]:
        return self.storage.sparse_sizes()

    def sparse_size(self, dim: int) -> int:
        return self.storage.sparse_size(dim)

    def sizes(self) -> list[int]:
        """Return the rows, the columns, and then the shape of one entry's value."""
        sizes, value = list(self.sparse_sizes()), self.storage.value()
        return sizes if value is None else sizes + list(value.shape[1:])

    def size(self, dim: int) -> int:
        return self.sizes()[dim]

    def dim(self) -> int:
        return len(self.sizes())

    def nnz(self) -> int:
        return self.storage.col().numel()

    def numel(self) -> int:
        value = self.storage.value()
        return self.nnz() if value is None else value.numel()

    def sparse_resize(self, sparse_sizes: tuple[int, int]) -> "SparseTensor":
        return self.from_storage(self.storage.sparse_resize(sparse_sizes))

    def sparse_reshape(self, num_rows: int, num_cols: int) -> "SparseTensor":
        return self.from_storage(self.storage.sparse_reshape(num_rows, num_cols))

    def is_coalesced(self) -> bool:
        return self.storage.is_coalesced()

    def coalesce(self, reduce: str = "sum") -> "SparseTensor":
        return self.from_storage(self.storage.coalesce(reduce))

    def density(self) -> float:
        rows, columns = self.sparse_sizes()
        return self.nnz() / (rows * columns) if rows > 0 and columns > 0 else 0.0

    def sparsity(self) -> float:
        return 1 - self.density()

    def avg_row_length(self) -> float:
        return self.nnz() / self.sparse_size(0)

    def avg_col_length(self) -> float:
        return self.nnz() / self.sparse_size(1)

    def _distances_from_diagonal(self) -> Tensor:
        return (self.storage.row() - self.storage.col()).abs_()

    def bandwidth(self) -> int:
        return int(self._distances_from_diagonal().max())

    def avg_bandwidth(self) -> float:
        return float(self._distances_from_diagonal().float().mean())

    def bandwidth_proportion(self, bandwidth: int) -> float:
        return int((self._distances_from_diagonal() <= bandwidth).sum()) / self.nnz()

    def is_quadratic(self) -> bool:
        return self.sparse_size(0) == self.sparse_size(1)

    def _has_entries(self, entries: tuple[Tensor, Tensor, Tensor | None]) -> bool:
        rowptr, col, value = self.csr()
        other_value = entries[2]
        if not (torch.equal(rowptr, entries[0]) and torch.equal(col, entries[1])):
            return False
        if value is None or other_value is None:
            return value is None and other_value is None
        return torch.equal(value, other_value)

    def __eq__(self, other: Any) -> bool:
        if isinstance(other, SparseTensor):
            return self.sizes() == other.sizes() and self._has_entries(other.csr())
        return False

    def is_symmetric(self) -> bool:
        return self.is_quadratic() and self._has_entries(self.csc())

    def to_symmetric(self, reduce: str = "sum") -> "SparseTensor":
        """Merge the matrix with its transpose. An entry on the diagonal counts twice."""
        row, col, value = self.coo()
        size = max(self.sparse_size(0), self.sparse_size(1))
        twice = None if value is None else torch.cat([value, value])
        row, col = torch.cat([row, col]), torch.cat([col, row])
        return SparseTensor(row, None, col, twice, (size, size), False, True).coalesce(reduce)

    def to_dense(self, dtype: torch.dtype | None = None) -> Tensor:
        """`dtype` serves a matrix without values. Of repeated entries, one is kept."""
        value = self._value_or_ones(dtype)
        dense = value.new_zeros(self.sizes())
        dense[self.storage.row(), self.storage.col()] = value
        return dense

    def to_torch_sparse_coo_tensor(self, dtype: torch.dtype | None = None) -> Tensor:
        index = torch.stack([self.storage.row(), self.storage.col()])
        return torch.sparse_coo_tensor(index, self._value_or_ones(dtype), self.sizes())

    def to_torch_sparse_csr_tensor(self, dtype: torch.dtype | None = None) -> Tensor:
        rowptr, col, _ = self.csr()
        return torch.sparse_csr_tensor(rowptr, col, self._value_or_ones(dtype), self.sizes())

    def to_torch_sparse_csc_tensor(self, dtype: torch.dtype | None = None) -> Tensor:
        colptr, row, value = self.csc()
        value = self._value_or_ones(dtype) if value is None else value
        return torch.sparse_csc_tensor(colptr, row, value, self.sizes())

    def requires_grad(self) -> bool:
        value = self.storage.value()
        return value is not None and value.requires_grad

    def requires_grad_(
        self, requires_grad: bool = True, dtype: torch.dtype | None = None
    ) -> "SparseTensor":
        """A matrix without values first gets ones of `dtype`."""
        if requires_grad or self.has_value():
            self.set_value_(self._value_or_ones(dtype).requires_grad_(requires_grad), "coo")
        return self

    def detach_(self) -> "SparseTensor":
        value = self.storage.value()
        if value is not None:
            value.detach_()
        return self

    def detach(self) -> "SparseTensor":
        value = self.storage.value()
        return self.set_value(None if value is None else value.detach(), "coo")

    def to_device(self, device: torch.device, non_blocking: bool = False) -> "SparseTensor":
        if device == self.device():
            return self
        return self.from_storage(self.storage.to_device(device, non_blocking))

    def device_as(self, tensor: Tensor, non_blocking: bool = False) -> "SparseTensor":
        return self.to_device(tensor.device, non_blocking)

    def device(self) -> torch.device:
        return self.storage.col().device

    def cpu(self) -> "SparseTensor":
        return self.device_as(self.storage.col()[:0].cpu(), False)

    def cuda(self) -> "SparseTensor":
        return self.from_storage(self.storage.cuda())

    def is_cuda(self) -> bool:
        return self.storage.col().is_cuda

    def pin_memory(self) -> "SparseTensor":
        return self.from_storage(self.storage.pin_memory())

    def is_pinned(self) -> bool:
        return self.storage.is_pinned()

    def is_floating_point(self) -> bool:
        value = self.storage.value()
        return value is None or value.is_floating_point()

    def dtype(self) -> torch.dtype:
        value = self.storage.value()
        return torch.float if value is None else value.dtype

    def type(self, dtype: torch.dtype, non_blocking: bool = False) -> "SparseTensor":
        if not self.has_value() or dtype == self.dtype():
            return self
        return self.from_storage(self.storage.type(dtype, non_blocking))

    def type_as(self, tensor: Tensor, non_blocking: bool = False) -> "SparseTensor":
        return self.type(tensor.dtype, non_blocking)

    # These come last, since their names hide Python's types from later annotations.

    def half(self) -> "SparseTensor":
        return self.type(torch.float16, False)

    def bfloat16(self) -> "SparseTensor":
        return self.type(torch.bfloat16, False)

    def float(self) -> "SparseTensor":
        return self.type(torch.float32, False)

    def double(self) -> "SparseTensor":
        return self.type(torch.float64, False)

    def bool(self) -> "SparseTensor":
        return self.type(torch.bool, False)

    def byte(self) -> "SparseTensor":
        return self.type(torch.uint8, False)

    def char(self) -> "SparseTensor":
        return self.type(torch.int8, False)

    def short(self) -> "SparseTensor":
        return self.type(torch.int16, False)

    def int(self) -> "SparseTensor":
        return self.type(torch.int32, False)

    def long(self) -> "SparseTensor":
        return self.type(torch.int64, False)


# Now, before anyone adds methods that TorchScript could not compile.
with without_deprecation():
    torch.jit.script(SparseTensor)


def method(function: Function) -> Function:
    """Make a function a method of SparseTensor too. Scripted code can call only the function."""
    setattr(SparseTensor, function.__name__, function)
    return function


def alias(name: str, function: Any) -> None:
    """The same under another name."""
    setattr(SparseTensor, name, function)


def axis_of(src: SparseTensor, dim: int) -> int:
    """Check an axis, which may count from the end."""
    rank = src.dim()
    if dim < -rank or dim >= rank:
        raise IndexError(f"dim is {dim}, but the SparseTensor has shape {src.sizes()}")
    return dim + rank if dim < 0 else dim


def values_of(src: SparseTensor) -> Tensor:
    value = src.storage.value()
    if value is None:
        raise ValueError("this needs a SparseTensor that has values")
    return value


def from_sorted(
    row: Tensor, col: Tensor, value: Tensor | None, sizes: tuple[int, int]
) -> SparseTensor:
    """Wrap entries that are known to be sorted and in range."""
    return SparseTensor(row, None, col, value, sizes, True, True)
