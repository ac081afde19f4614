"""The family's calls for the tests that span all families. See tests/cases.py."""

import sureops
from tests.cases import HUGE, Case, M, ones, tangled

UNIT = [0.0, 0.0, 0.0, 1.0, 1.0, 1.0]


def scan(draw, n):
    grid = {"voxel_size": [0.25, 0.125, 0.5], "point_range": UNIT}
    return {"points": draw.real(n, 4) * 1.125, **grid}


CASES = [
    Case("voxel_cells", scan),
    Case("voxelize", lambda draw, n: scan(draw, n) | {"max_points": 3}, dynamic_shape=True),
    Case(
        "voxelize",
        lambda draw, n: scan(draw, n) | {"max_points": 40, "max_voxels": 9, "pad_with_mean": True},
        variant="capped",
        dynamic_shape=True,
        minor=True,
    ),
]

FINE = {"voxel_size": [1e-3] * 3, "point_range": UNIT}

LONG_CALLS = {
    "voxel_cells": lambda: {"points": ones(256 * M, 3), **FINE},
    "voxelize": lambda: (
        {"points": tangled(8 * M, 3), "max_points": 32, "max_voxels": HUGE, "pad_with_mean": True}
        | FINE
    ),
}

ABSURD_CALLS = {
    f"points.*limit is {2**31 - 1}": lambda: sureops.voxel_cells(ones(HUGE, 3), **FINE),
    f"voxel_size.*limit is {2**31 - 1}": lambda: sureops.voxel_cells(ones(1, 1), [1e-10], [0, 1]),
    f"cells, but the limit is {2**62}": lambda: sureops.voxel_cells(ones(1, 3), [1e-9] * 3, UNIT),
    f"max_points is {HUGE}": lambda: sureops.voxelize(ones(1, 1), [2], [0, 2], HUGE),
}
