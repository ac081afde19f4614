"""The family's calls for the tests that span all families. See tests/cases.py."""

from functools import partial

import numpy as np

import sureops
from tests.cases import HUGE, Case, G, M, zeros

FORWARD, BACK = ("a", "to", "b"), ("b", "to", "a")


def forest(draw, n):
    """Trees of two levels, with four children to a node, so chance decides no result's shape."""
    roots = n + 1
    return {
        "rowptr": 4 * np.minimum(np.arange(21 * roots + 1), 5 * roots),
        "col": roots + np.concatenate([draw.order(4 * roots), 4 * roots + draw.order(16 * roots)]),
        "seeds": draw.order(roots),
    }


def typed_forest(draw, n):
    """The same, where the middle level has a type of its own."""
    roots = n + 1
    return {
        "rowptr": {
            FORWARD: 4 * np.minimum(np.arange(17 * roots + 1), roots),
            BACK: 4 * np.arange(4 * roots + 1),
        },
        "col": {FORWARD: draw.order(4 * roots), BACK: roots + draw.order(16 * roots)},
        "seeds": {"a": draw.order(roots)},
    }


def timed(draw, n):
    times = {"edge_time": np.arange(20 * (n + 1)) % 4, "seed_time": np.full(n + 1, 2)}
    weights = {"edge_weight": draw.real(20 * (n + 1))}
    return forest(draw, n) | times | weights | {"num_neighbors": [2, 2], "disjoint": True}


def some_nodes(draw, n):
    graph = forest(draw, n)
    return {"rowptr": graph["rowptr"], "col": graph["col"], "nodes": draw.order(9 * (n + 1))}


sampler = partial(Case, random=True, dynamic_shape=True, host_only=True)
plain = partial(sampler, indices=("col", "seeds"), boundaries=("rowptr",))
typed = partial(sampler, scriptable=False, minor=True)

CASES = [
    plain("neighbor_sample", lambda draw, n: forest(draw, n) | {"num_neighbors": [-1, 2]}),
    plain("neighbor_sample", timed, "timed", indices=("seeds",)),
    typed(
        "hetero_neighbor_sample", lambda draw, n: typed_forest(draw, n) | {"num_neighbors": [3, 2]}
    ),
    typed("hgt_sample", lambda draw, n: typed_forest(draw, n) | {"num_samples": [n + 1, n]}),
    plain("ego_sample", lambda draw, n: forest(draw, n) | {"depth": 2, "num_neighbors": 2}),
    plain("sample_adj", lambda draw, n: forest(draw, n) | {"num_neighbors": 3}, indices=("seeds",)),
    plain("induced_subgraph", some_nodes, indices=("col", "nodes"), random=False),
    sampler(
        "relabel",
        lambda draw, n: {"col": draw.index(9 * n, 3 * n), "seeds": draw.index(9 * n, n)},
        indices=("col", "seeds"),
        random=False,
    ),
]

# One node, with more loops than memory could hold.
LOOPS = [0, HUGE], zeros(HUGE), [0]
PLAIN = dict(zip(("rowptr", "col", "seeds"), LOOPS, strict=True)) | {"random_seed": 0}
TYPED = {name: [PLAIN[name]] for name in ("rowptr", "col", "seeds")}
TYPED |= {"sources": [0], "targets": [0], "random_seed": 0}
DRAWS = {"num_neighbors": [G // 8], "replace": True, "temporal_strategy": "uniform"}
NO_TIMES = {name: [] for name in ("node_time", "edge_time", "seed_time", "edge_weight")}

LONG_CALLS = {
    "neighbor_sample": lambda: PLAIN | DRAWS,
    "hetero_neighbor_sample": lambda: TYPED | DRAWS | NO_TIMES,
    "hgt_sample": lambda: TYPED | {"seeds": [zeros(2 * M)], "num_samples": [1]},
    "ego_sample": lambda: PLAIN | {"depth": 1, "num_neighbors": G // 8},
    "sample_adj": lambda: PLAIN | {"num_neighbors": G // 8},
    "induced_subgraph": lambda: {"rowptr": [0, 4 * G], "col": zeros(4 * G), "nodes": [0]},
    "relabel": lambda: {"col": zeros(G // 4), "seeds": [0]},
}

ABSURD_CALLS = {
    f"number of edges is {HUGE}.*memory limit": lambda: sureops.neighbor_sample(*LOOPS, [-1]),
    f"edges is {2**50}": lambda: sureops.sample_adj([0, 1], [0], [0], 2**50, replace=True),
    f"seeds has {HUGE} nodes": lambda: sureops.ego_sample([0, 1], [0], zeros(HUGE), 1, 1),
    "col of shape.*memory limit": lambda: sureops.relabel(zeros(HUGE), []),
}
