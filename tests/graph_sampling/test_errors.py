import numpy as np
import pytest
import torch

import sureops
import sureops.torch as ops
from tests.support import refused, threads

pytestmark = [pytest.mark.any_isa, pytest.mark.cpu_only]

GRAPH = {"rowptr": [0, 3, 5, 6], "col": [1, 2, 0, 2, 0, 1], "seeds": [0], "num_neighbors": [-1, 1]}
TIMED = {"edge_time": [1, 2, 3, 1, 2, 1], "seed_time": [2], "disjoint": True}
KEY = ("a", "to", "b")
TYPED = {"rowptr": {KEY: [0, 2]}, "col": {KEY: [4, 5]}, "seeds": {"a": [0]}, "num_neighbors": [2]}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"rowptr": [0, 7, 5, 6]}, ["rowptr[0:2] is [0, 7]", "[0, 6]"]),
        ({"rowptr": [0, 3, 2, 6]}, ["rowptr[1:3] is [3, 2]", "sorted"]),
        ({"rowptr": [0, 3, 5]}, ["rowptr runs from 0 to 5", "col has 6"]),
        ({"rowptr": []}, ["rowptr is empty"]),
        ({"col": [1, 3, 0, 2, 0, 1]}, ["col[1] is 3", "3 nodes"]),
        ({"col": [1.0] * 6}, ["col", "float64"]),
        ({"seeds": [0, -1]}, ["seeds[1] is -1"]),
        ({"num_neighbors": [1, -2]}, ["num_neighbors has -2 for hop 1"]),
        ({"edge_weight": [1, 1, 1, 1, -1, 1]}, ["edge_weight[4] is -1"]),
        ({"edge_weight": [1, 1, 1, np.nan, 1, 1]}, ["edge_weight[3] is nan"]),
        ({"edge_weight": [1, 1]}, ["edge_weight has 2", "col has 6"]),
        ({"node_time": [1, 2, 3]}, ["node_time", "needs disjoint"]),
        ({"node_time": [1, 2], "disjoint": True}, ["node_time describes 2", "rowptr describes 3"]),
        ({"node_time": [0.5] * 3, "disjoint": True}, ["node_time", "float64"]),
        ({"node_time": [1, 3, 2], "disjoint": True}, ["node_time gives edge 0 the time 3"]),
        (TIMED | {"node_time": [1, 2, 3]}, ["node_time and edge_time"]),
        (TIMED | {"seed_time": None}, ["seed_time is needed"]),
        (TIMED | {"seed_time": [1, 2]}, ["seed_time has 2", "seeds has 1"]),
        (TIMED | {"edge_time": [1, 0, 3, 1, 2, 1]}, ["edge 0 the time 1", "edge 1", "sorted"]),
        # Bisection would never look at the late edge.
        (TIMED | {"edge_time": [1, 9, 2, 1, 2, 1]}, ["edge_time gives edge 1 the time 9"]),
        (TIMED | {"temporal_strategy": "first"}, ["temporal_strategy", "'last'"]),
        (TIMED | {"temporal_strategy": "unsorted", "edge_weight": [1] * 6}, ["edge_weight"]),
        ({"rng": -1}, ["rng"]),
    ],
)
def test_neighbor_sample(changes, words):
    with refused("neighbor_sample", *words):
        sureops.neighbor_sample(**GRAPH | changes)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"col": {KEY: [4, -5]}}, ["col[('a','to','b')][1] is -5"]),
        ({"seeds": {"a": [1]}}, ["seeds['a'][0] is 1", "rowptr[('a','to','b')] describes 1"]),
        ({"col": {}}, ["col has no entry for ('a', 'to', 'b')"]),
        ({"num_neighbors": {}}, ["num_neighbors has no entry"]),
        ({"num_neighbors": 3}, ["num_neighbors must be a list"]),
        ({"rowptr": {"to": [0, 2]}}, ["rowptr has the key 'to'"]),
        ({"seeds": [0]}, ["seeds is of type list"]),
        ({"node_time": {"b": [0] * 6}, "disjoint": True}, ["seed_time['a'] is needed"]),
        (
            {"node_time": {"a": [0], "b": [0] * 5}, "disjoint": True},
            ["[1] is 5", "node_time['b'] describes 5"],
        ),
    ],
)
def test_hetero_neighbor_sample(changes, words):
    with pytest.raises(sureops.InputError) as caught:
        sureops.hetero_neighbor_sample(**TYPED | changes)
    assert [word for word in words if word not in str(caught.value)] == []


@pytest.mark.parametrize("name", ["node_time", "edge_time", "seed_time", "edge_weight"])
def test_a_misspelt_type_is_not_ignored(name):
    with refused(name, "'A'", "'a'"):
        sureops.hetero_neighbor_sample(**TYPED, **{name: {"A": [1]}})


def test_the_other_samplers():
    graph = GRAPH["rowptr"], GRAPH["col"]
    with refused("depth is -1"):
        sureops.ego_sample(*graph, [0], -1, 2)
    with refused("col[1] is 2", "num_cols is 2"):
        sureops.sample_adj(*graph, [0], -1, num_cols=2)
    with refused("nodes[0] is 3"):
        sureops.induced_subgraph(*graph, [3])
    with refused("num_samples has no entry for 'b'"):
        sureops.hgt_sample(TYPED["rowptr"], TYPED["col"], TYPED["seeds"], {"a": [1]})


@pytest.mark.parametrize("count", [1, 4])
def test_the_first_fault_is_named_for_any_threads(count):
    nodes, col = torch.arange(50_000), torch.zeros(50_000, dtype=torch.int64)
    col[20_001::7] = -1
    with threads(count), refused("col[20001]"):
        ops.neighbor_sample(torch.arange(50_001), col, nodes, [1])
