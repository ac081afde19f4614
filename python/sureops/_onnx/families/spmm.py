"""include/sureops/spmm.h. A product gathers a row for each entry, and scatters them."""

import torch

from sureops._onnx.families.scatter import reduce_slots, slot_winners, widened
from sureops._onnx.graph import Graph, Size, Value
from sureops._onnx.registry import translates
from sureops._onnx.runs import lengths_of_ptr, ptr_of, run_of_each_row, starts_a_run


def _terms(rowptr: Value, col: Value, value: Value | None, mat: Value) -> tuple[Value, Value]:
    """Return value[e] mat[col[e]] for each entry, and `rowptr` along the axis of the entries."""
    axis = mat.rank - (3 if value is not None and value.rank == 2 else 2)
    terms = widened(mat).select(axis, col.long())
    return terms if value is None else terms * value.unsqueeze(-1), rowptr.along(axis, axis + 1)


def _by_rows(terms: Value, rowptr: Value) -> tuple[Graph, Value, Value, str, int, None, None]:
    return terms.graph, terms, rowptr, "csr", 0, None, None


@translates("_spmm_winners")
def spmm_winners(
    g: Graph, rowptr: Value, col: Value, value: Value | None, mat: Value, reduce: str, compact: bool
) -> tuple[Value, Value]:
    best, arg = slot_winners(*_by_rows(*_terms(rowptr, col, value, mat)), reduce)
    return best.to(mat.dtype), arg.to(torch.int32) if compact else arg


@translates("_spmm")
def spmm(
    g: Graph, rowptr: Value, col: Value, value: Value | None, mat: Value, reduce: str
) -> Value:
    if reduce in ("min", "max"):
        return spmm_winners(g, rowptr, col, value, mat, reduce, compact=False)[0]
    return reduce_slots(*_by_rows(*_terms(rowptr, col, value, mat)), reduce).to(mat.dtype)


@translates("_sddmm")
def sddmm(
    g: Graph, rowptr: Value, col: Value, a: Value, b: Value, heads: bool, mean: bool
) -> Value:
    axis, row = a.rank - (3 if heads else 2), run_of_each_row(g, rowptr, col.size(0))
    dots = (widened(a).select(axis, row) * b.select(axis, col.long())).sum(-1)
    for _ in range(axis):
        dots = dots.sum(0)
    if mean:
        dots /= lengths_of_ptr(rowptr)[row].along(0, dots.rank)
    return dots.to(a.dtype)


@translates("_ind2ptr")
def ind2ptr(g: Graph, index: Value, size: Size) -> Value:
    return ptr_of(g, index.size(0), index, None, size)


@translates("_ptr2ind")
def ptr2ind(g: Graph, ptr: Value, length: Size) -> Value:
    return run_of_each_row(g, ptr, length)


def _positions(row: Value, col: Value) -> Value:
    """Number the places of the matrix row by row."""
    return row.long() * (col.long().greatest(-1) + 1) + col


@translates("_coo_sort")
def coo_sort(g: Graph, row: Value, col: Value, rows: Size | None, by_column: bool) -> list[Value]:
    order = (_positions(row, col) if by_column else row.long()).argsort()
    return [order, ptr_of(g, row.size(0), row, None, rows), row.long()[order], col.long()[order]]


@translates("_coo_coalesce")
def coo_coalesce(g: Graph, row: Value, col: Value) -> list[Value]:
    positions = _positions(row, col)
    order = positions.argsort()
    is_first = starts_a_run(positions[order])
    distinct, slots = order[is_first.nonzero()], is_first.long().cumsum(0) - 1
    return [row.long()[distinct], col.long()[distinct], slots[order.argsort()]]
