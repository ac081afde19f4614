"""The family's calls for the tests that span all families. See tests/cases.py."""

from functools import partial

import sureops
from tests.cases import HUGE, Case, G, K, M, ones, repeated, uniform, zeros

ROWS, NEIGHBORS, CHANNELS, HEADS = 9, 3, 16, 2


def table(draw, n):
    return {"features": draw.real(ROWS, CHANNELS), "index": draw.padded(ROWS, n, NEIGHBORS)}


def channels_first(draw, n):
    return {"features": draw.real(2, CHANNELS, ROWS), "index": draw.index(ROWS, 2, n, NEIGHBORS)}


def channels_last(draw, n):
    features = draw.real(2, ROWS, CHANNELS)
    return {"features": features, "index": draw.padded(ROWS, 2, n), "channels_last": True}


def with_points(draw, n):
    return table(draw, n) | {"points": draw.real(ROWS, 3), "centers": draw.real(n, 3)}


def weighted(draw, n):
    position, weight = draw.real(n, NEIGHBORS, CHANNELS), draw.real(n, NEIGHBORS, 4)
    return table(draw, n) | {"position": position, "weight": weight}


def edges(draw, n):
    return {"target": draw.index(5, n), "source": draw.index(ROWS, n)}


def relation(draw, n):
    query, key = draw.real(5, HEADS, CHANNELS), draw.real(ROWS, HEADS, CHANNELS)
    return edges(draw, n) | {"query": query, "key": key}


def fusion(draw, n):
    weight, value = draw.real(n, HEADS), draw.real(ROWS, HEADS, CHANNELS)
    return edges(draw, n) | {"weight": weight, "value": value, "rows": 5}


def from_points(draw, n):
    return {
        "features": draw.real(ROWS, 2),
        "points": draw.real(ROWS, 3),
        "queries": draw.real(n, 3),
    }


table_case = partial(Case, indices=("index",))
linear_case = partial(table_case, differentiable=("features",), twice_differentiable=True)
edges_case = partial(Case, indices=("target", "source"))

dense_case = partial(
    Case, differentiable=("features",), twice_differentiable=True, indices=("index",)
)

CASES = [
    linear_case("grouping", table),
    linear_case(
        "grouping", with_points, "points", differentiable=("features", "points", "centers")
    ),
    linear_case(
        "subtraction",
        lambda draw, n: table(draw, n) | {"centers": draw.real(n, CHANNELS)},
        differentiable=("features", "centers"),
    ),
    linear_case(
        "interpolation", lambda draw, n: table(draw, n) | {"distances": draw.real(n, NEIGHBORS)}
    ),
    linear_case("knn_interpolation", from_points, indices=()),
    table_case("aggregation", weighted, differentiable=("features", "position", "weight")),
    table_case(
        "aggregation",
        lambda draw, n: weighted(draw, n) | {"position": None},
        "no_position",
        differentiable=("features", "weight"),
    ),
    edges_case("attention_relation", relation, "no_weight", differentiable=("query", "key")),
    edges_case(
        "attention_relation",
        lambda draw, n: relation(draw, n) | {"weight": draw.real(CHANNELS)},
        differentiable=("query", "key", "weight"),
    ),
    edges_case(
        "attention_fusion", fusion, differentiable=("weight", "value"), twice_differentiable=True
    ),
    Case(
        "dilate_neighbors",
        lambda draw, n: {"index": draw.padded(ROWS, n, 7), "k": 3, "dilation": 1},
    ),
    Case(
        "offset_to_ptr",
        lambda draw, n: {"offset": draw.ptr(n)[1:], "points": n},
        boundaries=("offset",),
        host_only=True,
    ),
    dense_case("gather_points", channels_first),
    dense_case("gather_points", channels_last, "last"),
    dense_case(
        "interpolate_points",
        lambda draw, n: channels_first(draw, n) | {"weight": draw.real(2, n, NEIGHBORS)},
    ),
]


def sums():
    """A few rows, each of which sums very many neighbours."""
    index = zeros(16, M)
    return {"features": ones(1, 4 * K), "index": index, "distances": ones(16, M), "rows": 1}


def attention():
    table, edges = ones(1, 1, 64 * K), zeros(4 * M)
    tables = {"query": table, "key": table, "value": table}
    return {"target": edges, "source": edges, "grad": ones(4 * M, 1), "rows": None, **tables}


def weighted_points():
    edges = (1, 4 * K, 4 * K)
    values = {"features": ones(1, 16 * K, 1), "grad": ones(1, 16 * K, 4 * K), "points": 1}
    return values | {"index": zeros(*edges), "weight": ones(*edges)}


def batch_rows():
    edges = (1, 64 * M)
    return {"features": ones(1, 1, 4), "index": zeros(*edges), "grad": ones(*edges, 4), "points": 1}


LONG_CALLS = {
    **dict.fromkeys(["gather_points", "gather_points_backward"], weighted_points),
    **dict.fromkeys(["gather_rows", "gather_rows_backward"], batch_rows),
    "grouping": lambda: {"features": ones(1, 4), "index": zeros(16 * M, 16)},
    "grouping_backward": lambda: (
        sums() | {"grad": ones(16, M, 4 * K), "grad_points": False, "grad_centers": False}
    ),
    "subtraction": lambda: (
        {"centers": ones(16 * M, 4), "features": ones(1, 4), "index": zeros(16 * M, 16)}
    ),
    "subtraction_backward": lambda: sums() | {"grad": ones(16, M, 4 * K)},
    "interpolation": sums,
    "interpolation_backward": lambda: sums() | {"grad": ones(16, 4 * K)},
    "aggregation": lambda: sums() | {"weight": ones(16, M, 1)},
    "aggregation_backward": lambda: (
        sums() | {"weight": ones(16, M, 1), "grad": ones(16, 4 * K), "grad_position": False}
    ),
    "attention_relation": attention,
    "attention_relation_backward": attention,
    "attention_fusion": lambda: attention() | {"weight": ones(4 * M, 1)},
    "dilate_neighbors": lambda: {"index": zeros(M, 512), "k": 2},
    "offset_to_ptr": lambda: {"offset": ones(G // 2), "points": None},
}

X = uniform(4, 3)

ABSURD_CALLS = {
    f"features has {HUGE} points": lambda: sureops.gather_points(ones(1, 1, HUGE), [[0]]),
    "index of shape.*memory limit": lambda: sureops.grouping(X, repeated(0, 2**20, 2**20)),
    f"rows is {HUGE}": lambda: sureops.attention_fusion([[1.0]], [[[1.0]]], [0], [0], HUGE),
    f"k is {HUGE}": lambda: sureops.dilate_neighbors([[0, 1]], HUGE, 0),
}
