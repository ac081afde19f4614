"""The family's calls for the tests that span all families. See tests/cases.py."""

from functools import partial

import sureops
from tests.cases import HUGE, Case, K, ones, repeated, tangled, uniform, zeros


def by_batch(**settings):
    def make(draw, n):
        points = {"x": draw.real(n, 3), "y": draw.real(n // 2 + 3, 3)}
        batches = {"batch_x": draw.batch(n), "batch_y": draw.batch(n // 2 + 3, least=1)}
        return points | batches | settings

    return make


def by_ptr(**settings):
    def make(draw, n):
        points = {"x": draw.real(n, 3), "y": draw.real(n // 2, 3)}
        return points | {"ptr_x": draw.ptr(n), "ptr_y": draw.ptr(n // 2), "k": 4} | settings

    return make


def by_offset(**settings):
    def make(draw, n):
        points = {"x": draw.real(n, 3), "y": draw.real(n // 2, 3), "k": 4}
        return points | {"offset_x": draw.ptr(n)[1:], "offset_y": draw.ptr(n // 2)[1:]} | settings

    return make


def graph(**settings):
    return lambda draw, n: {"x": draw.real(n, 3), "batch": draw.batch(n), **settings}


def in_order(draw, n):
    return by_ptr(r=0.6, min_radius=0.2)(draw, n) | {"order": draw.order(n)}


def dense(lengths=False, **settings):
    return lambda draw, n: draw.cloud_pairs(n, 17, lengths) | settings


def cylinders(draw, n):
    sizes = {"r": 0.5, "low": -0.2, "high": 0.6, "k": 5}
    return draw.cloud_pairs(n, 17) | {"rotation": draw.normal(3, 18, 3, 3), **sizes}


dense_case = partial(Case, differentiable=("x", "y"))
LENGTHS = ("lengths_x", "lengths_y")
edges_case = partial(Case, boundaries=("batch_x", "batch_y"), dynamic_shape=True)
graph_case = partial(Case, boundaries=("batch",), dynamic_shape=True)
padded_case = partial(Case, boundaries=("ptr_x", "ptr_y"))
offset_case = partial(Case, "search_by_offset", boundaries=("offset_x", "offset_y"))
UNUSUAL = {"loop": True, "flow": "target_to_source", "batch_size": 3}

CASES = [
    edges_case("knn", by_batch(k=5)),
    edges_case("knn", by_batch(k=3, cosine=True, batch_size=3), "cosine", minor=True),
    edges_case("radius", by_batch(r=0.6, max_num_neighbors=4, ignore_same_index=True)),
    edges_case("nearest", by_batch(), dynamic_shape=False),
    graph_case("knn_graph", graph(k=3, cosine=True, **UNUSUAL)),
    graph_case("radius_graph", graph(r=0.25)),
    graph_case("radius_graph", graph(r=0.6, max_num_neighbors=4, **UNUSUAL), "loop", minor=True),
    padded_case("knn_padded", by_ptr(k=20)),
    padded_case("radius_padded", by_ptr(r=0.6)),
    padded_case("ball_query", by_ptr(r=0.6, min_radius=0.2)),
    padded_case("random_ball_query", in_order, "order", indices=("order",)),
    padded_case("random_ball_query", by_ptr(r=0.9), random=True, minor=True),
    offset_case(by_offset()),
    offset_case(by_offset(r=0.6), "radius", minor=True),
    dense_case("knn_points", dense(k=5)),
    dense_case("knn_points", dense(True, k=3, norm=1), "lengths", indices=LENGTHS, minor=True),
    dense_case("radius_points", dense(True, r=0.5, k=6), indices=LENGTHS),
    Case("radius_points", dense(r=0.3, k=6, repeat=True), "repeat", minor=True),
    dense_case("nearest_points", dense()),
    Case("shell_points", dense(min_radius=0.25, max_radius=0.5, k=6), minor=True),
    Case("cylinder_query", cylinders),
]


def search():
    x = tangled(128 * K, 128)
    sizes = {"k": 4, "max_num_neighbors": 4, "r": 1.0, "max_radius": 1.0}
    return {"x": x, "y": x, "flow": "source_to_target", "batch_size": None, **sizes}


def offset_search():
    offset = repeated(128 * K, 1)
    return search() | {"offset_x": offset, "offset_y": offset, "kind": "knn", "fill": "none"}


def dense_search():
    x = tangled(1, 128 * K, 128)
    return {"x": x, "y": x, "k": 4, "r": 1.0, "norm": 2, "fill": "none"}


def dense_gradients():
    x, edges = ones(1, 4 * K, K), (1, 4 * K, 4 * K)
    return {"x": x, "y": x, "grad": ones(*edges), "index": zeros(*edges), "norm": 2}


def empty_cylinders():
    x = ones(1, 256 * K, 3)
    return {"x": x, "y": x, "rotation": ones(1, 256 * K, 9), "k": 1, "fill": "none"}


LONG_CALLS = {
    **dict.fromkeys(["knn_points", "radius_points", "nearest_points"], dense_search),
    "shell_points": lambda: dense_search() | {"max_radius": 1.0},
    "point_distances_backward": dense_gradients,
    "search_by_offset": offset_search,
    "cylinder_query": empty_cylinders,
    **dict.fromkeys(["knn", "knn_graph", "knn_padded", "nearest"], search),
    **dict.fromkeys(["radius", "radius_graph", "radius_padded", "ball_query"], search),
}

X, MANY_POINTS = uniform(4, 3), repeated(0.5, HUGE, 3)

ABSURD_CALLS = {
    f"k is {HUGE}.*memory limit": lambda: sureops.knn_padded(X, X, HUGE),
    f"k is {2**60}.*memory limit": lambda: sureops.ball_query(X, X, 1.0, 2**60),
    f"x has {HUGE} points": lambda: sureops.knn(MANY_POINTS, X, 1),
    f"k is {HUGE + 1}.*memory limit": lambda: sureops.knn_points(X[None], X[None], HUGE + 1),
    "memory limit": lambda: sureops.knn_graph(repeated(0.5, 2**20, 3), 2**20),
}
