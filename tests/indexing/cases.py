"""The family's calls for the tests that span all families. See tests/cases.py."""

from functools import partial

import numpy as np

import sureops
from tests.cases import HUGE, Case, K, M, ones, zeros


def picks(draw, n):
    rows = {"left": draw.real(n + 2, 5), "right": 1 + draw.real(7, 5)}
    return rows | {"left_index": draw.index(n + 2, n), "right_index": draw.index(7, n)}


sampled_case = partial(
    Case,
    "sampled_op",
    differentiable=("left", "right"),
    twice_differentiable=True,
    indices=("left_index", "right_index"),
)

CASES = [
    Case("index_sort", lambda draw, n: {"inputs": draw.index(n, n) - 3}),
    Case(
        "index_sort",
        lambda draw, n: {"inputs": draw.index(9, n), "max_value": 8},
        "bounded",
        indices=("inputs",),
        minor=True,
    ),
    sampled_case(lambda draw, n: picks(draw, n) | {"op": "div"}),
    sampled_case(picks, "add", minor=True),
]

LONG_CALLS = {
    "index_sort": lambda: {"inputs": np.random.default_rng(0).integers(2**62, size=48 * M)},
    "sampled_op": lambda: {"left": ones(M, K), "right": ones(M, K), "op": "div"},
}

ABSURD_CALLS = {
    "memory limit": lambda: sureops.index_sort(zeros(HUGE)),
    "out.*memory limit": lambda: sureops.sampled_op(ones(M, M), ones(M, M)),
}
