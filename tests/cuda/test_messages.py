"""Sizes that reach each path of the message passing kernels."""

import pytest

import sureops.torch as ops
from tests.cuda.support import assert_repeatable, assert_same_as_cpu, needs_kernels
from tests.messages.inputs import SOURCES, features, graph, leaf

pytestmark = needs_kernels


# A team of one lane, one with idle lanes, and a warp that loops.
@pytest.mark.parametrize(("channels", "score"), [(1, "additive"), (5, "dot"), (35, "additive")])
def test_teams(channels, score):
    assert_same_as_cpu(ops.edge_attention, *graph(), *features(2, channels), score)


def test_maximum():
    assert_same_as_cpu(ops.neighbor_max, *graph(), leaf(SOURCES, 5))


def test_sums_repeat():
    assert_repeatable(ops.edge_attention, *graph(), *features(2, 3))
