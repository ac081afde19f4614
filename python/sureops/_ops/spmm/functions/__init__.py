"""Sparse matrices: products and structure. docs/operators/spmm.md gives the rules."""

from .products import sddmm, spmm, spmm_winners, spspmm
from .structure import (
    coo_coalesce,
    coo_diagonal,
    coo_select,
    coo_sort,
    coo_summary,
    coo_to_csr,
    csr_select_rows,
    csr_transpose,
    ind2ptr,
    ptr2ind,
)

__all__ = [
    "coo_coalesce",
    "coo_diagonal",
    "coo_select",
    "coo_sort",
    "coo_summary",
    "coo_to_csr",
    "csr_select_rows",
    "csr_transpose",
    "ind2ptr",
    "ptr2ind",
    "sddmm",
    "spmm",
    "spmm_winners",
    "spspmm",
]
