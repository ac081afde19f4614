"""The family's calls for the tests that span all families. See tests/cases.py."""

from functools import partial

import numpy as np

import sureops
from tests.cases import HUGE, Case, K, M, repeated, tangled, uniform


def by_batch(draw, n):
    return {"src": draw.real(n, 3), "batch": draw.batch(n)}


def clouds(draw, n):
    return {"src": draw.real(n + 3, 3), "ptr": draw.ptr(n + 3, least=1)}


def by_ratios(draw, n):
    return {
        "src": draw.real(n + 2, 3),
        "ratio": np.float32([0.25, 0.5]),
        "ptr": [0, n // 2 + 1, n + 2],
    }


fps_case = partial(Case, "fps", dynamic_shape=True)
count_case = partial(Case, "fps_by_count", boundaries=("ptr",))

CASES = [
    fps_case(by_batch, boundaries=("batch",), random=True),
    fps_case(by_ratios, "ratios", random=True, minor=True),
    fps_case(
        lambda draw, n: by_batch(draw, n) | {"ratio": 0.25, "random_start": False},
        "first",
        boundaries=("batch",),
        minor=True,
    ),
    count_case(lambda draw, n: clouds(draw, n) | {"count": 5}, random=True),
    count_case(
        lambda draw, n: clouds(draw, n) | {"count": [1, 30, 2]}, "list", random=True, minor=True
    ),
    count_case(
        lambda draw, n: clouds(draw, n) | {"count": draw.index(5, 3) + 1, "random_start": False},
        "tensor",
        dynamic_shape=True,
    ),
    Case(
        "fps_distances",
        lambda draw, n: {"distances": draw.real(2, n // 8 + 1, n // 8 + 1), "count": 5},
    ),
    Case("fps_points", lambda draw, n: {"points": draw.real(3, n + 9, 3), "count": 5}, random=True),
    Case(
        "fps_points",
        lambda draw, n: {
            "points": draw.real(3, n, 3),
            "count": [30, 0, 2],
            "lengths": draw.index(n + 1, 3),
            "random_start": False,
        },
        "lengths",
        indices=("lengths",),
    ),
]


LONG_CALLS = {
    "fps_distances": lambda: {"distances": tangled(1, M, M), "count": M},
    "fps": lambda: {"src": tangled(128 * K, 64), "ratio": [1.0], "batch_size": None},
    "fps_by_count": lambda: {"src": uniform(4 * M, 3), "count": [4 * M]},
    "fps_points": lambda: {"points": tangled(1, 128 * K, 64), "count": [128 * K]},
}

X, MANY_POINTS = uniform(4, 3), repeated(0.5, HUGE, 3)

ABSURD_CALLS = {
    r"src has .* points.*2\^30": lambda: sureops.fps(MANY_POINTS, ratio=0.5),
    f"count is {HUGE}.*memory limit": lambda: sureops.fps_by_count(X, HUGE),
    f"count is {HUGE + 1}.*memory limit": lambda: sureops.fps_points(X[None], HUGE + 1),
}
