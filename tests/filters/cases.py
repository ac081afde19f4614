"""The family's calls for the tests that span all families. See tests/cases.py."""

from functools import partial

import sureops
from tests.cases import Case, G, K, M, ones, uniform


def planes(draw, n):
    return {"input": draw.real(n, 2, 4, 7), "kernel": draw.real(4, 4) / 8}


def features(draw, n, *plane):
    return {"input": draw.normal(n, 3, *plane), "bias": draw.normal(3)}


filter_case = partial(Case, "upfirdn2d", differentiable=("input",), twice_differentiable=True)
activation_case = partial(
    Case, "fused_leaky_relu", differentiable=("input", "bias"), twice_differentiable=True
)

CASES = [
    filter_case(lambda draw, n: planes(draw, n) | {"up": (2, 2), "pad": (2, 1, 2, 1)}),
    filter_case(
        lambda draw, n: planes(draw, n) | {"up": (3, 2), "down": (2, 3), "pad": (-1, 2, 0, 3)},
        "uneven",
        minor=True,
    ),
    activation_case(lambda draw, n: features(draw, n, 2)),
    activation_case(lambda draw, n: features(draw, n, 5, 13), "planes", minor=True),
]


def filtered():
    factors = dict.fromkeys(["up_x", "up_y", "down_x", "down_y"], 1)
    return factors | {"input": uniform(1, 1, 2 * K, 2 * K), "kernel": uniform(K, K)}


def activated():
    return dict.fromkeys(["input", "grad_output", "reference"], ones(K, K, K)) | {"scale": 1.0}


LONG_CALLS = {"upfirdn2d": filtered, "bias_act": activated, "bias_act_backward": activated}

PIXEL, TAP = ones(1, 1, 1, 1), ones(1, 1)

ABSURD_CALLS = {
    "up_x is \\d+; the limit": lambda: sureops.upfirdn2d(PIXEL, TAP, up=2 * G),
    "2\\^24 elements": lambda: sureops.upfirdn2d(PIXEL, ones(M, M), pad=M),
    "height and width must": lambda: sureops.upfirdn2d(ones(1, 1, 1, 2 * G), TAP),
    "out.*memory limit": lambda: sureops.upfirdn2d(PIXEL, TAP, up=M),
}
