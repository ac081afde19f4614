"""The family's calls for the tests that span all families. See tests/cases.py."""

import sureops
from tests.cases import HUGE, Case, K, M, ones, tangled, zeros

UNIT = [0.0, 0.0, 0.0, 1.0, 1.0, 1.0]


def scan(draw, n):
    grid = {"voxel_size": [0.25, 0.125, 0.5], "point_range": UNIT}
    return {"points": draw.real(n, 4) * 1.125, **grid}


def points_in_cells(reduce):
    return lambda draw, n: {
        "features": draw.normal(n, 5),
        "cells": draw.padded(4, n, 2),
        "reduce": reduce,
    }


CASES = [
    Case(
        "scatter_voxels", points_in_cells("max"), differentiable=("features",), dynamic_shape=True
    ),
    Case(
        "scatter_voxels",
        points_in_cells("mean"),
        "mean",
        ("features",),
        dynamic_shape=True,
        minor=True,
    ),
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
    "scatter_voxels": lambda: {
        "features": ones(16 * M, 32),
        "cells": zeros(16 * M, 3),
        "reduce": "sum",
    },
    "scatter_voxels_backward": lambda: {
        "grad_reduced": ones(1, 64),
        "ids": zeros(16 * M),
        "reduce": "sum",
    },
    "voxel_cells": lambda: {"points": ones(256 * M, 3), **FINE},
    "voxelize": lambda: (
        {"points": tangled(8 * M, 3), "max_points": 32, "max_voxels": HUGE, "pad_with_mean": True}
        | FINE
    ),
}

ABSURD_CALLS = {
    f"cells.*columns, but the limit is {K}": lambda: sureops.scatter_voxels(
        ones(1, 1), zeros(1, M)
    ),
    f"points.*limit is {2**31 - 1}": lambda: sureops.voxel_cells(ones(HUGE, 3), **FINE),
    f"voxel_size.*limit is {2**31 - 1}": lambda: sureops.voxel_cells(ones(1, 1), [1e-10], [0, 1]),
    f"cells, but the limit is {2**62}": lambda: sureops.voxel_cells(ones(1, 3), [1e-9] * 3, UNIT),
    f"max_points is {HUGE}": lambda: sureops.voxelize(ones(1, 1), [2], [0, 2], HUGE),
}
