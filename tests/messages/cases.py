"""The family's calls for the tests that span all families. See tests/cases.py."""

import numpy as np

import sureops
from tests.cases import HUGE, Case, K, M, ones, zeros


def graph(draw, n):
    return {"rowptr": draw.ptr(n, n // 3 + 2), "col": draw.index(7, n)}


def dot(draw, n):
    features = {"query": draw.normal(n // 3 + 2, 2, 4), "key": draw.normal(7, 2, 4)}
    return graph(draw, n) | features | {"scale": 0.5}


def additive(draw, n):
    features = {"query": draw.normal(n // 3 + 2, 3, 5), "key": draw.normal(7, 3, 5)}
    extras = {"edge": draw.normal(n, 3, 5), "att": draw.normal(3, 5), "score": "additive"}
    return graph(draw, n) | features | extras


def maximum(draw, n):
    return graph(draw, n) | {"input": draw.normal(7, 19)}


GRAPH = {"indices": ("col",), "boundaries": ("rowptr",)}
CASES = [
    Case("edge_attention", additive, differentiable=("query", "key", "edge", "att"), **GRAPH),
    Case("edge_attention", dot, "dot", differentiable=("query", "key"), minor=True, **GRAPH),
    Case("neighbor_max", maximum, differentiable=("input",), **GRAPH),
]

HUB = {"rowptr": np.array([0, M]), "col": zeros(M)}


def long_attention():
    row, weights = ones(1, 1, 256 * K), ones(M, 1)
    tensors = {"query": row, "key": row, "output": weights, "grad_output": weights}
    return HUB | tensors | {"score": "dot", "grad_edge": False, "grad_att": False}


def long_maximum(*others):
    return HUB | dict.fromkeys(("input", *others), ones(1, 256 * K))


LONG_CALLS = {
    "edge_attention": long_attention,
    "edge_attention_backward": long_attention,
    "neighbor_max": long_maximum,
    "neighbor_max_backward": lambda: long_maximum("output", "counts", "grad_output"),
}

ABSURD_CALLS = {
    "with input of shape .*, out needs": lambda: sureops.neighbor_max([0, 1], [0], ones(1, HUGE)),
}
