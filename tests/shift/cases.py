"""The family's calls for the tests that span all families. See tests/cases.py."""

from functools import partial

import sureops
from tests.cases import Case, K, ones, repeated, uniform


def frames(draw, n):
    return {"input": draw.real(2, 5, n, 7), "xpos": draw.normal(5), "ypos": draw.normal(5)}


shift_case = partial(Case, "shift", differentiable=("input", "xpos", "ypos"))

CASES = [
    shift_case(frames),
    shift_case(
        lambda draw, n: frames(draw, n) | {"stride": 2},
        "exact",
        torch_options={"position_grad": "exact"},
    ),
]


def shifted():
    images = ones(K, 1, K, K)
    return {"input": images, "grad_output": images, "xpos": ones(1), "ypos": ones(1), "stride": 1}


LONG_CALLS = {
    "shift": shifted,
    "shift_backward": lambda: shifted() | {"position_grad": "exact"},
}

X = uniform(4, 3)

ABSURD_CALLS = {
    "input of shape.*memory limit": lambda: sureops.shift(
        repeated(1.0, 2**20, 1, 2**10, 2**10), X[0, :1], X[0, :1]
    ),
}
