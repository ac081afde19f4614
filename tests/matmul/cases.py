"""The family's calls for the tests that span all families. See tests/cases.py."""

import numpy as np

import sureops
from tests.cases import Case, G, K, M, ones


def segments(draw, n):
    layer = {"other": draw.real(3, 5, 7), "bias": draw.real(3, 7)}
    return {"inputs": draw.real(n, 5), "ptr": draw.ptr(n), **layer}


def groups(draw, n):
    return {
        "inputs": [draw.real(n, 5), draw.real(4, 3)],
        "others": [draw.real(5, 7), draw.real(3, 2)],
        "biases": [draw.real(7), draw.real(2)],
    }


CASES = [
    Case(
        "segment_matmul",
        segments,
        differentiable=("inputs", "other", "bias"),
        twice_differentiable=True,
        boundaries=("ptr",),
    ),
    Case("grouped_matmul", groups),  # test_values.py has the gradients of its lists.
]

LONG_CALLS = {
    "segment_matmul": lambda: {
        "inputs": ones(K, G),
        "ptr": np.array([0, K]),
        "other": ones(1, G, K),
    },
    "segment_outer": lambda: {"left": ones(G, K), "right": ones(G, K), "ptr": np.array([0, G])},
    "grouped_matmul": lambda: {"inputs": [ones(K, G)], "others": [ones(G, K)], "biases": []},
}

ABSURD_CALLS = {
    "out.*memory limit": lambda: sureops.segment_matmul(ones(M, 1), [0, M], ones(1, 1, M)),
    "inputs of shape.*memory limit": lambda: sureops.grouped_matmul([ones(M, 1)], [ones(1, M)]),
}
