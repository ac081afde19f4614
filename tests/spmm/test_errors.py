"""Each refusal names the argument, its value and the rule."""

import re

import numpy as np
import pytest
import torch

import sureops
import sureops.torch as ops

pytestmark = pytest.mark.any_isa

PTR, COL, MAT = [0, 2, 3], [0, 2, 1], np.ones((3, 4), np.float32)
ENDS = "it must start at 0 and end at 3"

REFUSALS = [
    ("spmm", ([0, 3, 2, 3], COL, None, MAT), "rowptr[2] is 2, after 3; rowptr must be sorted"),
    ("spmm", ([0, 2, 4], COL, None, MAT), "rowptr[2] is 4, but col has 3 entries"),
    (
        "spmm",
        ([0, 2, 2], COL, None, MAT),
        f"rowptr runs from 0 to 2, but col has 3 entries; {ENDS}",
    ),
    ("spmm", ([1, 2, 3], COL, None, MAT), "rowptr runs from 1 to 3"),
    ("spmm", (np.zeros(0, int), [], None, MAT), "rowptr is empty"),
    (
        "spmm",
        (PTR, [0, 3, 1], None, MAT),
        "col[1] is 3, but mat has 3 rows; its values must lie in",
    ),
    ("spmm", (PTR, COL, [1.0], MAT), "value has shape (1,), but col has 3 entries"),
    ("spmm", (PTR, COL, 1.0, MAT), "value has shape (); expected (entries,) or (entries, heads)"),
    ("spmm", (PTR, COL, None, MAT[0]), "mat has shape (4,); expected (..., rows, channels)"),
    ("spmm", (PTR, COL, MAT, MAT), "mat has shape (3, 4); expected (..., rows, heads, channels)"),
    ("spmm", (PTR, COL, MAT, MAT[:, None]), "value has 4 heads, but mat has shape (3, 1, 4)"),
    ("spmm", (PTR, COL, MAT[:, 0], [[1]] * 3), "value has dtype float32, but mat has int64"),
    ("spmm", (PTR, COL, None, MAT, "mul"), "reduce is 'mul'; expected one of sum, add, mean"),
    ("spmm_winners", (PTR, COL, None, MAT, "sum"), "reduce has no winners; expected min or max"),
    ("sddmm", (PTR, COL, MAT, MAT), "a has shape (3, 4), so 3 rows, but rowptr describes 2"),
    ("sddmm", (PTR, COL, MAT[:2], MAT[:, :3]), "b has shape (3, 3), but a has shape (2, 4)"),
    ("sddmm", (PTR, COL, MAT[:2], MAT[:2]), "col[1] is 2, but b has 2 rows"),
    ("sddmm", (PTR, COL, MAT[None, None], MAT), "a has shape (1, 1, 3, 4); expected (rows, ch"),
    ("spspmm", (PTR, COL, None, PTR, COL, None), "col_a[1] is 2, but rowptr_b describes 2 rows"),
    ("spspmm", ([0], [], None, [0, 2], COL, None), "rowptr_b runs from 0 to 2, but col_b has 3"),
    ("ind2ptr", ([0, 2, 1], 3), "index[2] is 1, after 2; index must be sorted"),
    ("ind2ptr", ([0, 3], 3), "index[1] is 3, but size is 3"),
    ("ptr2ind", ([0, 2], 3), f"ptr runs from 0 to 2, but length is 3; {ENDS}"),
    ("csr_transpose", ([0, 2], COL), "rowptr runs from 0 to 2, but len(col) is 3"),
    ("csr_transpose", (PTR, COL, 2), "col[1] is 2, but columns is 2"),
    ("coo_to_csr", ([0, 1], COL), "row has shape (2,), but col has 3 entries"),
    ("coo_to_csr", (COL, COL, -1), "rows is -1; it must be at least 0"),
    ("coo_sort", (COL, COL, 2), "row[1] is 2, but rows is 2"),
    ("coo_summary", (COL, COL, 3, 2), "col[1] is 2, but columns is 2"),
    ("coo_select", (COL, COL, [True]), "mask has shape (1,), but col has 3 entries"),
    ("coo_select", (COL, COL, None, [True]), "row[1] is 2, but row_mask has 1 elements"),
    ("csr_select_rows", (PTR, COL, [2]), "index[0] is 2, but rowptr describes 2 rows"),
    ("csr_select_rows", ([0, 3, 2], COL, [1]), "rowptr[2] is 2, after 3"),
]


@pytest.mark.parametrize(("name", "arguments", "words"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_refusals(name, arguments, words):
    with pytest.raises(sureops.InputError, match=re.escape(f"{name}: {words}")):
        getattr(sureops, name)(*arguments)


def test_filling_a_diagonal_needs_sorted_rows():
    with pytest.raises(sureops.InputError, match=r"row\[2\] is 1, after 2"):
        sureops.coo_diagonal(COL, COL, fill=True)


def test_a_transposed_structure_of_another_matrix():
    rowptr, col = torch.tensor(PTR), torch.tensor(COL)
    colptr, _, order = ops.csr_transpose(rowptr, col, 4)
    mat = torch.ones(3, 4, requires_grad=True)
    out = ops.spmm(rowptr, col, None, mat, colptr=colptr, order=order)
    with pytest.raises(
        sureops.InputError, match="colptr describes 4 columns, but the matrix has 3"
    ):
        out.sum().backward()
