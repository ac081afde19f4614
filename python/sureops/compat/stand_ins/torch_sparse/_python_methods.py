"""The methods of SparseTensor that TorchScript could not compile."""

import operator
import textwrap
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .index_select import index_select
from .masked_select import masked_select
from .narrow import narrow
from .select import select
from .storage import get_layout
from .tensor import SparseTensor, alias, method


@method
def share_memory_(self: SparseTensor) -> SparseTensor:
    self.storage.share_memory_()
    return self


@method
def is_shared(self: SparseTensor) -> bool:
    return self.storage.is_shared()


@method
def to(self: SparseTensor, *args: Any, **kwargs: Any) -> SparseTensor:
    """Take the arguments of `Tensor.to`. A dtype applies to the values alone."""
    like = torch.empty(0, dtype=self.dtype(), device=self.device()).to(*args, **kwargs)
    flags = [argument for argument in args if isinstance(argument, bool)]
    non_blocking = kwargs.get("non_blocking", flags[0] if flags else False)
    return self.type_as(like, non_blocking).device_as(like, non_blocking)


@method
def cuda(self: SparseTensor, device: Any = None, non_blocking: bool = False) -> SparseTensor:
    return self.device_as(self.storage.col()[:0].cuda(device), non_blocking)


def _indexed(src: SparseTensor, dim: int, item: Any) -> SparseTensor:
    if isinstance(item, slice):
        if item.step is not None:
            raise ValueError(f"a SparseTensor takes no slice with a step, such as {item}")
        size = src.size(dim)
        bounds = 0 if item.start is None else item.start, size if item.stop is None else item.stop
        start, stop = (max(bound + size, 0) if bound < 0 else bound for bound in map(int, bounds))
        return narrow(src, dim, start, max(stop - start, 0))
    if not isinstance(item, (list, tuple, np.ndarray, Tensor)):
        return select(src, dim, operator.index(item))
    index = torch.as_tensor(item, device=src.device())
    return (masked_select if index.dtype == torch.bool else index_select)(src, dim, index)


@method
def __getitem__(self: SparseTensor, index: Any) -> SparseTensor:
    """Index each axis by itself. An integer keeps its axis."""
    items = list(index) if isinstance(index, tuple) else [index]
    gaps = [i for i, item in enumerate(items) if item is Ellipsis]
    skipped = self.dim() - (len(items) - len(gaps))
    if len(gaps) > 1 or skipped < 0:
        raise IndexError(f"too many indices for a SparseTensor of shape {self.sizes()}")
    for i, item in enumerate(items):
        if item is not Ellipsis:
            self = _indexed(self, i + skipped - 1 if gaps and i > gaps[0] else i, item)
    return self


def _hanging(head: str, text: str) -> str:
    """Put `head` before `text`, and indent its later lines to match."""
    return head + textwrap.indent(text, " " * len(head))[len(head) :]


@method
def __repr__(self: SparseTensor) -> str:
    parts = zip(("row", "col", "val"), self.coo(), strict=True)
    # A tensor's later lines move by two columns more than its first.
    lines = [f"{name}=" + _hanging(6 * " ", repr(x))[6:] for name, x in parts if x is not None]
    lines.append(f"size={tuple(self.sizes())}, nnz={self.nnz()}, density={self.density():.2%}")
    return _hanging(f"{type(self).__name__}(", ",\n".join(lines)) + ")"


def from_scipy(mat: Any, has_value: bool = True) -> SparseTensor:
    """Convert any of SciPy's sparse matrices."""
    csr = mat.tocsr()
    rowptr, col = (torch.from_numpy(index).long() for index in (csr.indptr, csr.indices))
    value = torch.from_numpy(csr.data) if has_value else None
    return SparseTensor(None, rowptr, col, value, csr.shape)


alias("from_scipy", staticmethod(from_scipy))


@method
def to_scipy(
    self: SparseTensor, layout: str | None = None, dtype: torch.dtype | None = None
) -> Any:
    """Return SciPy's matrix of this layout. `dtype` serves a matrix without values."""
    import scipy.sparse

    if self.dim() != 2:
        raise ValueError(f"to_scipy: the SparseTensor has shape {self.sizes()}; expected 2-D")
    layout = get_layout(layout)
    major, minor, value = getattr(self, layout)()
    value = torch.ones(self.nnz(), dtype=dtype) if value is None else value
    major, minor, value = (x.numpy(force=True) for x in (major, minor, value))
    arrays = (value, (major, minor)) if layout == "coo" else (value, minor, major)
    return getattr(scipy.sparse, f"{layout}_matrix")(arrays, self.sizes())
