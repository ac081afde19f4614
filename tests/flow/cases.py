"""The family's calls for the tests that span all families. See tests/cases.py."""

from functools import partial

import sureops
from tests.cases import Case, G, K, M, ones


def maps(draw, n):
    return {"input1": draw.real(2, 3, n + 3, 5), "input2": draw.real(2, 3, n + 3, 5)}


def frames(draw, n):
    return {"input": draw.real(2, 3, n, 7), "flow": 2 * draw.normal(2, 2, n, 7)}


WINDOWS = {"kernel_size": (3, 2), "stride": (2, 1), "padding": (1, 0), "dilation": (1, 2)}
correlation_case = partial(Case, "correlation", differentiable=("input1", "input2"))
warp_case = partial(Case, "warp", differentiable=("input", "flow"))

CASES = [
    correlation_case(lambda draw, n: maps(draw, n) | {"patch_size": (3, 3), "mean": True}),
    correlation_case(
        lambda draw, n: maps(draw, n) | WINDOWS | {"patch_size": (2, 3), "dilation_patch": (2, 1)},
        "windows",
        minor=True,
    ),
    warp_case(frames),
    warp_case(lambda draw, n: frames(draw, n) | {"mode": "nearest"}, "nearest", minor=True),
    Case("channel_norm", lambda draw, n: {"input": draw.normal(2, 3, n, 7)}, "", ("input",)),
]


def correlated():
    settings = dict.fromkeys(["kernel_size", "stride", "dilation", "dilation_patch"], (1, 1))
    settings |= {"patch_size": (63, 63), "padding": (0, 0)}
    features, volume = ones(16, 4 * K, 64, 64), ones(16, 63, 63, 64, 64)
    return settings | {"input1": features, "input2": features, "grad_output": volume}


def warped():
    images = ones(256, 1, K, K)
    return {"input": images, "grad_output": images, "flow": ones(256, 2, K, K)}


LONG_CALLS = {
    "correlation": correlated,
    "correlation_backward": correlated,
    "warp": warped,
    "warp_backward": warped,
    "channel_norm": lambda: {"input": ones(1, G, 1, K)},
    "channel_norm_backward": lambda: warped() | {"output": ones(256, 1, K, K)},
}

PIXEL = ones(1, 1, 1, 1)

ABSURD_CALLS = {
    r"patch_size\[0\] is \d+; it must lie in": lambda: sureops.correlation(PIXEL, PIXEL, 1, 2 * G),
    "limit for a side": lambda: sureops.correlation(*[ones(1, 1, 1, 2 * G)] * 2),
    "out.*memory limit": lambda: sureops.correlation(PIXEL, PIXEL, patch_size=M),
    "2\\^30 pixels": lambda: sureops.warp(ones(1, 1, M, M), ones(1, 2, M, M)),
}
