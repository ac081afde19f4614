"""Samples are uniform, or follow the weights. A repeated seed draws anew, so one call is enough."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import sureops

pytestmark = pytest.mark.cpu_only
TRIALS = 20_000


def draws(degree, count, trials=TRIALS, **options):
    """The edges that one node draws, a row for each trial."""
    graph = [0, degree], np.zeros(degree, int), np.zeros(trials, int)
    return sureops.neighbor_sample(*graph, [count], **options, rng=0)[3].reshape(trials, -1)


def assert_follows(outcomes, chances):
    seen = Counter(outcomes)
    assert set(seen) <= set(chances)
    expected = np.array(list(chances.values())) * seen.total() / sum(chances.values())
    assert stats.chisquare([seen[outcome] for outcome in chances], expected).pvalue > 1e-3


def subsets(rows):
    return map(tuple, np.sort(rows).tolist())


def in_turn(weights, count):
    """The chance of each sequence of draws without replacement."""
    return {
        order: math.prod(
            weights[edge] / sum(w for e, w in enumerate(weights) if e not in order[:turn])
            for turn, edge in enumerate(order)
        )
        for order in itertools.permutations(np.flatnonzero(weights).tolist(), count)
    }


@pytest.mark.parametrize(("degree", "count"), [(2, 1), (7, 3), (9, 8), (66, 65)])
def test_each_subset_is_equally_likely(degree, count):
    every = dict.fromkeys(itertools.combinations(range(degree), count), 1)
    assert_follows(subsets(draws(degree, count, 4000)), every)


@pytest.mark.parametrize(("degree", "count"), [(1000, 15), (100, 64), (1000, 70)])
@pytest.mark.parametrize("replace", [False, True])
def test_each_edge_is_equally_likely(degree, count, replace):
    edges = draws(degree, count, 2000, replace=replace)
    assert_follows(edges.ravel().tolist(), dict.fromkeys(range(degree), 1))


def test_draws_with_replacement_are_independent():
    every = dict.fromkeys(itertools.product(range(3), repeat=4), 1)
    assert_follows(map(tuple, draws(3, 4, replace=True).tolist()), every)


def test_rows_and_hops_are_independent():
    rowptr, col = 4 * np.arange(2 * TRIALS + 1), np.repeat(np.arange(2 * TRIALS), 4) | 1
    edges = sureops.neighbor_sample(rowptr, col, 2 * np.arange(TRIALS), [1, 1], rng=0)[3] % 4
    first, second = edges.reshape(2, TRIALS).tolist()
    every = dict.fromkeys(itertools.product(range(4), repeat=3), 1)
    assert_follows(zip(first[::2], first[1::2], second[::2], strict=True), every)


@pytest.mark.any_isa
@pytest.mark.parametrize("scale", [1, 1e-310, 3e307])
def test_weighted_draws_follow_the_weights_that_are_left(scale):
    weights = [1, 5, 0, 2, 3]
    edges = draws(5, 3, edge_weight=np.array(weights, float) * scale)
    assert_follows(map(tuple, edges.tolist()), in_turn(weights, 3))


@pytest.mark.any_isa
def test_a_large_weight_leaves_no_trace():
    edges = draws(4, 2, edge_weight=[1e-20, 1e20, 3e-20, 2e-20])
    assert_follows(map(tuple, edges.tolist()), {(1, 0): 1, (1, 2): 3, (1, 3): 2})


@pytest.mark.any_isa
def test_weighted_draws_with_replacement():
    weights = np.arange(37, dtype=np.float16)
    edges = draws(37, 3, edge_weight=weights, replace=True)
    assert_follows(edges.ravel().tolist(), {edge: edge for edge in range(1, 37)})


@pytest.mark.any_isa
def test_edges_without_weight_come_last():
    edges = draws(4, 3, edge_weight=[0, 0, 7, 0])
    every = {(2, *rest): 1 for rest in itertools.permutations([0, 1, 3], 2)}
    assert_follows(map(tuple, edges.tolist()), every)


@pytest.mark.any_isa
@pytest.mark.parametrize(
    ("strategy", "times", "early"),
    [("uniform", [1, 2, 2, 5, 6, 9], range(4)), ("unsorted", [9, 1, 2, 6, 5, 2], [1, 2, 4, 5])],
)
def test_temporal_draws_are_uniform_among_early_edges(strategy, times, early):
    options = {"edge_time": times, "seed_time": np.full(TRIALS, 5), "temporal_strategy": strategy}
    edges = draws(6, 2, disjoint=True, **options)
    assert_follows(subsets(edges), dict.fromkeys(itertools.combinations(early, 2), 1))


@pytest.mark.any_isa
def test_hgt_follows_the_squares_of_the_budgets():
    key = ("a", "to", "b")
    graph = {key: np.array([0, 1, 3, 7])}, {key: np.array([0, 0, 1, 0, 1, 2, 3])}, {"a": [0, 1, 2]}
    rng = np.random.default_rng(0)
    picks = [tuple(sureops.hgt_sample(*graph, [2], rng=rng)[2]["b"].tolist()) for _ in range(4000)]
    assert_follows(picks, in_turn([1.75**2, 0.75**2, 0.25**2, 0.25**2], 2))
