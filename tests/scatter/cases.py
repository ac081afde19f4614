"""The family's calls for the tests that span all families. See tests/cases.py."""

from functools import partial

import numpy as np

import sureops
from tests.cases import HUGE, Case, G, ones, repeated, uniform, zeros


def by_index(draw, n):
    return {"src": draw.real(n, 20), "index": draw.index(9, n), "dim": 0, "dim_size": 9}


def by_elements(draw, n):
    """Each element has an index of its own, and the largest gives the size."""
    return {"src": draw.real(3, n), "index": draw.index(n, 3, n)}


def many_slots(draw, n):
    return by_index(draw, n) | {"index": draw.index(n, n), "dim_size": n}


def into_out(draw, n):
    return by_index(draw, n) | {"out": draw.real(9, 20), "dim_size": None}


def coo(draw, n):
    return {"src": draw.real(n, 20), "index": draw.batch(n, 9), "dim_size": 9}


def csr(draw, n):
    return {"src": draw.real(n, 20), "indptr": draw.ptr(n, 9)}


slot_case = partial(Case, differentiable=("src",), twice_differentiable=True)
scatter_case = partial(slot_case, indices=("index",))
coo_case = partial(scatter_case, boundaries=("index",))
csr_case = partial(slot_case, boundaries=("indptr",))

CASES = [
    *[
        scatter_case(f"scatter_{name}", by_index)
        for name in ("sum", "mul", "max", "std", "logsumexp")
    ],
    *[
        scatter_case(name, by_index, minor=True)
        for name in ("scatter", "scatter_add", "scatter_mean", "scatter_min", "scatter_log_softmax")
    ],
    scatter_case("scatter_softmax", many_slots),
    scatter_case("scatter_sum", by_elements, "elements", dynamic_shape=True),
    scatter_case("scatter_mul", into_out, "out", written=("out",)),
    *[
        coo_case(f"segment{name}_coo", coo, minor=name != "_sum")
        for name in ("", "_sum", "_add", "_mean", "_min", "_max")
    ],
    *[
        csr_case(f"segment{name}_csr", csr, minor=name not in ("_mean", "_max"))
        for name in ("", "_sum", "_add", "_mean", "_min", "_max")
    ],
    coo_case("gather_coo", lambda draw, n: {"src": draw.real(9, 20), "index": draw.batch(n, 9)}),
    csr_case(
        "gather_csr", lambda draw, n: csr(draw, n) | {"src": draw.real(9, 20)}, dynamic_shape=True
    ),
]


def slots():
    tensors = {"src": ones(64 * G), "index": zeros(1)}
    return {**tensors, "dim_size": None, "slots": "scatter", "reduce": "sum"}


LONG_CALLS = {
    "reduce_slots": lambda: slots() | {"arg": False},
    "softmax_slots": lambda: slots() | {"src": ones(G)},
    "logsumexp_slots": slots,
    "std_slots": slots,
    "gather_slots": lambda: slots() | {"src": ones(1), "index": zeros(G), "length": None},
    "place_winners": lambda: {"src": ones(64 * G), "arg": zeros(64 * G), "length": 1},
    "take_winners": lambda: {"src": ones(1), "arg": zeros(G)},
}

X = uniform(4, 3)
ROWS = np.arange(4)

ABSURD_CALLS = {
    f"dim_size is {HUGE}.*memory limit": lambda: sureops.scatter_sum(X, ROWS, 0, dim_size=HUGE),
    f"index is {2**60}.*memory limit": lambda: sureops.scatter_max([1.0], [2**60]),
    f"index is {2**61}": lambda: sureops.segment_mean_coo([1.0], [2**61]),
    f"indptr is {HUGE}": lambda: sureops.gather_csr([1.0], [0, HUGE]),
    f"dim_size is {2**64}": lambda: sureops.scatter_sum([1.0], [0], dim_size=2**64),
    "src has 9 dimensions": lambda: sureops.scatter_sum(np.ones([1] * 9), [0]),
    r"src has shape.*2\^56": lambda: sureops.scatter_sum(repeated(1.0, 2**57), [0]),
}
