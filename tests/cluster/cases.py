"""The family's calls for the tests that span all families. See tests/cases.py."""

from functools import partial

import numpy as np

import sureops
from tests.cases import HUGE, Case, G, M, ones, repeated, uniform, zeros

NODES = 19


def voxels(draw, n):
    return {"pos": draw.real(n, 3), "size": np.full(3, 0.125, np.float32)}


def coo(draw, n):
    return {"row": draw.index(NODES, 3 * n), "col": draw.index(NODES, 3 * n), "num_nodes": NODES}


def csr(draw, n):
    return {"rowptr": draw.ptr(3 * n, NODES), "col": draw.index(NODES, 3 * n)}


def walks(draw, n):
    return {"start": draw.index(NODES, n), "walk_length": 4, "p": 0.5, "q": 2.0}


coo_case = partial(Case, indices=("row", "col"), random=True)
csr_case = partial(Case, indices=("col",), boundaries=("rowptr",), random=True)

CASES = [
    Case("grid_cluster", voxels),
    Case(
        "grid_cluster",
        lambda draw, n: voxels(draw, n) | {"end": np.ones(3, np.float32)},
        "end",
        minor=True,
    ),
    coo_case("graclus_cluster", coo),
    coo_case(
        "graclus_cluster",
        lambda draw, n: coo(draw, n) | {"weight": draw.real(3 * n), "num_nodes": None},
        "weight",
        dynamic_shape=True,
    ),
    csr_case("graclus_cluster_csr", lambda draw, n: csr(draw, n) | {"weight": draw.real(3 * n)}),
    coo_case(
        "random_walk",
        lambda draw, n: coo(draw, n) | walks(draw, n),
        indices=("row", "col", "start"),
    ),
    csr_case(
        "random_walk_csr",
        lambda draw, n: csr(draw, n) | walks(draw, n) | {"return_edge_indices": True},
        indices=("col", "start"),
    ),
    csr_case(
        "random_walk_csr",
        lambda draw, n: csr(draw, n) | walks(draw, n) | {"p": 1.0, "q": 1.0},
        "uniform",
        indices=("col", "start"),
    ),
    csr_case(
        "neighbor_sampler",
        lambda draw, n: {
            "start": draw.index(NODES, n),
            "rowptr": draw.ptr(9 * n, NODES),
            "size": 3,
        },
        indices=("start",),
        dynamic_shape=True,
        host_only=True,
    ),
]


def graph():
    edges = np.arange(32 * M, dtype=np.int32) * 7919 & (32 * M - 1)
    return {"row": edges, "col": edges[::-1], "num_nodes": None}


LONG_CALLS = {
    "grid_cluster": lambda: {"pos": ones(G // 2, 3), "size": ones(3)},
    "graclus": graph,
    "graclus_sizes": lambda: {"row": zeros(G // 2), "col": zeros(G // 2), "num_nodes": None},
    "neighbor_sampler": lambda: (
        {"start": zeros(2), "rowptr": [0, HUGE], "count": 32 * M, "fraction": 1.0}
    ),
    "random_walk": lambda: (
        {"row": [0, 1], "col": [1, 0], "start": [0], "walk_length": G // 4, "p": 2.0, "q": 0.5}
        | {"num_nodes": None}
    ),
}

X, MANY_POINTS = uniform(4, 3), repeated(0.5, HUGE, 3)

ABSURD_CALLS = {
    "size.*overflow int64": lambda: sureops.grid_cluster(X, [1e-12] * 3),
    "pos of shape.*memory limit": lambda: sureops.grid_cluster(MANY_POINTS, [1.0] * 3),
    f"num_nodes is {HUGE}": lambda: sureops.graclus_cluster([0], [1], num_nodes=HUGE),
    f"is {2**60}.*memory limit": lambda: sureops.graclus_cluster([0], [2**60]),
    "number of samples.*memory limit": lambda: sureops.neighbor_sampler([0], [0, HUGE], 1),
    f"walk_length is {HUGE}": lambda: sureops.random_walk([0], [0], [0], HUGE),
}
