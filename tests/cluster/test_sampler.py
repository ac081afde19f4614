"""neighbor_sampler."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import sureops
from sureops.torch import neighbor_sampler
from tests.support import LAYOUTS, assert_same_bits_for_any_threads, refused


@given(
    degrees=st.lists(st.integers(0, 300), min_size=1, max_size=9),
    starts=st.integers(0, 20),
    size=st.sampled_from([1e-9, 0.1, 0.5, 1, 1.5, 2, 8, 70.9, 2**70, math.inf]),
    dtype=st.sampled_from([torch.int32, torch.int64]),
    layout=st.sampled_from(list(LAYOUTS.values())),
)
def test_each_node_gives_distinct_edges_of_its_own(degrees, starts, size, dtype, layout):
    rowptr, start = torch.tensor([0, *degrees]).cumsum(0), torch.randint(len(degrees), (starts,))
    counts = [math.ceil(size * d) if size <= 1 else int(min(size, d)) for d in degrees]
    edges = neighbor_sampler(layout(start.to(dtype)), layout(rowptr.to(dtype)), size).tolist()
    for node in start.tolist():
        own, edges = set(edges[: counts[node]]), edges[counts[node] :]
        assert len(own) == counts[node]
        assert own <= set(range(rowptr[node], rowptr[node + 1]))
    assert edges == []


@pytest.mark.parametrize("degree", [5, 40], ids=["shuffle", "rejection"])
def test_every_ordered_pair_is_equally_likely(degree):
    start, rowptr = torch.zeros(50_000, dtype=torch.int64), torch.tensor([0, degree])
    first, _, last = neighbor_sampler(start, rowptr, 3, rng=0).view(-1, 3).T
    counts = torch.bincount(first * degree + last, minlength=degree**2).view(degree, degree)
    assert not counts.diag().any()
    assert chisquare(counts[~torch.eye(degree, dtype=torch.bool)].numpy()).pvalue > 1e-3


def test_a_seed_decides_the_result_for_any_threads():
    start, rowptr = torch.randint(99, (20_000,)), torch.randint(200, (100,)).cumsum(0)
    assert_same_bits_for_any_threads(lambda: neighbor_sampler(start, rowptr, 9, rng=1))
    assert not torch.equal(*(neighbor_sampler(start, rowptr, 9) for _ in range(2)))


def test_the_cost_follows_the_sample():
    assert len(set(sureops.neighbor_sampler([0], [0, 2**62], 1000).tolist())) == 1000


def test_an_empty_list_is_no_starts():
    assert neighbor_sampler(torch.tensor([]), torch.tensor([0]), 2).tolist() == []


@pytest.mark.any_isa
@pytest.mark.parametrize(
    ("args", "words"),
    [
        (([0, 2], [0, 1, 2], 2), ["start[1]", "2 nodes"]),
        (([1], [0, 3, 2], 2), ["rowptr[1:3]", "[3, 2]", "sorted"]),
        (([0], [-1, 3], 2), ["rowptr[0:2]", "at least 0"]),
        (([0], [0, 3], -1), ["size", -1]),
        (([0], [0, 3], math.nan), ["size", "nan"]),
        (([0], [0, 3], "2"), ["size", "'2'"]),
    ],
)
def test_refusals(args, words):
    with refused("neighbor_sampler", *words):
        sureops.neighbor_sampler(*args)
