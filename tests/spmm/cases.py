"""The family's calls for the tests that span all families. See tests/cases.py."""

import numpy as np

import sureops
from tests.cases import HUGE, Case, K, M, ones, zeros

COLUMNS = 7


def pattern(draw, n):
    return {"rowptr": draw.ptr(3 * n, n + 2), "col": draw.index(COLUMNS, 3 * n)}


def eighths(draw, *shape):
    """Their products are exact in every dtype, so that rounding picks no other winner."""
    return (draw.index(16, *shape) - 8).astype(np.float32) / 8


def product(draw, n):
    return pattern(draw, n) | {"value": eighths(draw, 3 * n), "mat": eighths(draw, 2, COLUMNS, 19)}


def mean_of_heads(draw, n):
    operands = {"value": draw.normal(3 * n, 3), "mat": draw.normal(COLUMNS, 3, 5)}
    return pattern(draw, n) | operands | {"reduce": "mean"}


def sampled(draw, n):
    return pattern(draw, n) | {"a": draw.normal(n + 2, 19), "b": draw.normal(COLUMNS, 19)}


def factors(draw, n):
    return {
        "rowptr_a": draw.ptr(3 * n, n + 2),
        "col_a": draw.index(COLUMNS, 3 * n),
        "value_a": draw.normal(3 * n),
        "rowptr_b": draw.ptr(20, COLUMNS),
        "col_b": draw.index(9, 20),
        "value_b": draw.normal(20),
    }


def entries(draw, n):
    return {"row": draw.index(n + 2, 3 * n), "col": draw.index(COLUMNS, 3 * n)}


def sized(draw, n):
    return entries(draw, n) | {"rows": n + 2, "columns": COLUMNS}


def masked(draw, n):
    masks = {"mask": 3 * n, "row_mask": n + 2, "col_mask": COLUMNS}
    return entries(draw, n) | {name: draw.index(4, length) for name, length in masks.items()}


CSR = {"indices": ("col",), "boundaries": ("rowptr",)}
COO = {"indices": ("row", "col"), "minor": True}
BOTH = ("value", "mat")

CASES = [
    Case("spmm", product, differentiable=BOTH, twice_differentiable=True, **CSR),
    Case("spmm", mean_of_heads, "heads", BOTH, twice_differentiable=True, minor=True),
    Case("spmm_winners", product, differentiable=BOTH, **CSR),
    Case("sddmm", sampled, differentiable=("a", "b"), twice_differentiable=True, minor=True, **CSR),
    Case(
        "spspmm",
        factors,
        differentiable=("value_a", "value_b"),
        indices=("col_a", "col_b"),
        boundaries=("rowptr_a", "rowptr_b"),
        dynamic_shape=True,
        minor=True,
    ),
    Case(
        "ind2ptr",
        lambda draw, n: {"index": draw.batch(n, 5), "size": 5},
        boundaries=("index",),
        minor=True,
    ),
    Case(
        "ptr2ind",
        lambda draw, n: {"ptr": draw.ptr(n, 5), "length": n},
        boundaries=("ptr",),
        minor=True,
    ),
    Case("coo_summary", sized, **COO),
    Case("coo_sort", sized, **COO),
    Case("coo_to_csr", lambda draw, n: entries(draw, n) | {"rows": n + 2}, indices=("row",)),
    Case("csr_transpose", lambda d, n: pattern(d, n) | {"columns": COLUMNS}, minor=True, **CSR),
    Case("coo_coalesce", entries, dynamic_shape=True, **COO),
    Case("coo_select", masked, dynamic_shape=True, **COO),
    Case(
        "coo_diagonal",
        lambda draw, n: sized(draw, n) | {"row": draw.batch(3 * n, n + 2), "fill": True},
        dynamic_shape=True,
        **COO,
    ),
    Case(
        "csr_select_rows",
        lambda draw, n: pattern(draw, n) | {"index": np.append(draw.index(n + 2, n), 0)},
        indices=("index",),
        boundaries=("rowptr",),
        dynamic_shape=True,
        minor=True,
    ),
]


def one_row(entries, suffix=""):
    return {f"rowptr{suffix}": np.array([0, entries]), f"col{suffix}": zeros(entries)}


def long_product():
    return one_row(M) | {"mat": ones(1, 64 * K), "reduce": "max"}


def long_list():
    return {"row": zeros(256 * M), "col": zeros(256 * M), "rows": 1, "columns": 1}


def long_factors():
    return one_row(M, "_a") | one_row(M, "_b")


def long_gradient():
    wide = {"arg": zeros(1, 128 * M), "grad": ones(1, 128 * M), "mat": ones(1, 128 * M)}
    return one_row(1) | wide | {"columns": 1}


LONG_CALLS = {
    "spmm": long_product,
    "spmm_winners": long_product,
    "spmm_winners_backward": long_gradient,
    "spmm_transposed": lambda: long_product() | {"columns": 1},
    "sddmm": lambda: one_row(M) | {"a": ones(1, 64 * K), "b": ones(1, 64 * K)},
    "spspmm": long_factors,
    "spspmm_backward": lambda: long_factors() | one_row(1) | {"grad": ones(1)},
    "ind2ptr": lambda: {"index": zeros(1), "size": 512 * M},
    "ptr2ind": lambda: {"ptr": np.array([0, 512 * M]), "length": 512 * M},
    "coo_summary": lambda: {"row": zeros(HUGE), "col": zeros(HUGE)},
    "coo_sort": long_list,
    "coo_coalesce": long_list,
    "coo_select": long_list,
    "coo_diagonal": long_list,
    "csr_select_rows": lambda: one_row(16 * K) | {"index": zeros(16 * K)},
}

ABSURD_CALLS = {
    f"mat has {HUGE} rows.*limit is {2**31 - 1}": lambda: sureops.spmm(
        [0], [], None, ones(HUGE, 1)
    ),
    f"col of shape .{HUGE},": lambda: sureops.spmm([0, HUGE], zeros(HUGE), None, ones(1, 1)),
    f"col_b has {HUGE} entries.*limit is {2**31 - 1}": lambda: sureops.spspmm(
        [0], [], None, [0, HUGE], zeros(HUGE), None
    ),
    f"size is {HUGE}": lambda: sureops.ind2ptr([0], HUGE),
    f"length is {HUGE}": lambda: sureops.ptr2ind([0, HUGE], HUGE),
    f"the greatest row is {HUGE}": lambda: sureops.coo_to_csr([HUGE], [0]),
    f"diagonal's length is {HUGE}": lambda: sureops.coo_diagonal([0], [0], HUGE, HUGE, fill=True),
    f"index has {HUGE} rows": lambda: sureops.csr_select_rows([0, HUGE], zeros(HUGE), zeros(HUGE)),
}
