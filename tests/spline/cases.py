"""The family's calls for the tests that span all families. See tests/cases.py."""

import numpy as np

import sureops
from tests.cases import Case, G, K, M, ones, repeated, zeros

SPLINE = {"kernel_size": np.array([3, 4]), "is_open_spline": np.array([1, 0])}


def points(draw, n):
    return {"pseudo": draw.real(n, 2), **SPLINE, "degree": 2}


def messages(draw, n):
    blends = {"basis": draw.real(n, 3), "weight_index": draw.index(5, n, 3)}
    return {"x": draw.real(n, 6), "weight": draw.real(5, 6, 7), **blends}


def graph(draw, n):
    features = {"x": draw.real(n, 3), "edge_index": draw.index(n, 2, 2 * n)}
    layer = {"weight": draw.real(12, 3, 5), "root_weight": draw.real(3, 5), "bias": draw.real(5)}
    return {**features, "pseudo": draw.real(2 * n, 2), **SPLINE, **layer}


CASES = [
    Case("spline_basis", points, differentiable=("pseudo",)),
    Case("spline_weighting", messages, "", ("x", "weight", "basis"), indices=("weight_index",)),
    Case(
        "spline_conv",
        graph,
        differentiable=("x", "pseudo", "weight", "root_weight", "bias"),
        indices=("edge_index",),
    ),
]


def spline(edges, axes):
    axis = {"kernel_size": repeated(2, axes), "is_open_spline": repeated(1, axes)}
    return {"pseudo": repeated(0.5, edges, axes), **axis, "degree": 1}


def evaluated():
    return spline(8 * K, 15) | {"grad_basis": ones(8 * K, 32 * K)}


def blended():
    rows, layer = ones(4 * K, 2 * K), {"weight": ones(2, 2 * K, 2 * K)}
    blends = {
        "basis": ones(4 * K, K),
        "weight_index": np.broadcast_to(np.arange(K) % 2, (4 * K, K)),
    }
    return {"x": rows, "grad_output": rows, **layer, **blends}


def convolved():
    rows, edges = ones(2, 2 * K), 16 * M
    graph = {"edge_index": zeros(2, edges), "weight": ones(2, 2 * K, 2 * K)}
    return spline(edges, 1) | graph | {"x": rows, "grad_output": rows}


def convolved_with_root():
    return convolved() | {"root_weight": ones(2 * K, 2 * K), "bias": ones(2 * K)}


LONG_CALLS = {
    "spline_basis": evaluated,
    "spline_basis_backward": evaluated,
    "spline_weighting": blended,
    "spline_weighting_backward": blended,
    "spline_conv": convolved,
    "spline_conv_backward": convolved_with_root,
}

ABSURD_CALLS = {
    "17 axes, but the limit": lambda: sureops.spline_basis(**spline(1, 17)),
    "pairs of an edge and a control point": lambda: sureops.spline_basis(**spline(G, 2)),
    "more control points than the limit": lambda: sureops.spline_basis(ones(1, 2), [M, M], [0, 0]),
    "weight has .* matrices.*limit": lambda: sureops.spline_weighting(
        ones(1, 1), ones(2 * G, 1, 1), ones(1, 1), zeros(1, 1)
    ),
    "x has .* rows.*limit": lambda: sureops.spline_conv(
        ones(2 * G), zeros(2, 1), ones(1), ones(2, 1, 1), [2], [1]
    ),
}
