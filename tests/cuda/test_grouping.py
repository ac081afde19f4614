"""Sizes that reach each path of the grouping family's kernels."""

import math

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import (
    assert_refused_as_on_cpu,
    assert_repeatable,
    assert_same_as_cpu,
    deterministic,
    needs_kernels,
)
from tests.support import FLOATS, LAYOUTS

pytestmark = needs_kernels

ROWS, QUERIES, K = 23, 19, 5


def values(*shape, dtype=torch.float64):
    """Small whole numbers, whose sums are exact in any order."""
    return LAYOUTS["sliced"](torch.randint(-2, 3, shape).to(dtype)).requires_grad_()


def neighbors(dtype=torch.int64):
    index = torch.randint(-1, ROWS, (QUERIES, K), dtype=dtype)
    index[3] = -1
    return index


def assert_same_in_both_modes(function, *args, **tolerances):
    assert_same_as_cpu(function, *args, **tolerances)
    with deterministic():
        assert_same_as_cpu(function, *args, **tolerances)


@pytest.mark.parametrize("row_bytes", [3, 6, 12, 24, 48])
def test_rows_move_in_pieces_of_each_width(row_bytes):
    features = torch.randint(256, (ROWS, row_bytes), dtype=torch.uint8)
    assert_same_as_cpu(ops.grouping, features, neighbors(torch.int32))


@pytest.mark.parametrize("dtype", FLOATS)
def test_gathers_and_their_gradients(dtype):
    features, centers = values(ROWS, 7, dtype=dtype), values(QUERIES, 7, dtype=dtype)
    coordinates = values(ROWS, 3, dtype=dtype), values(QUERIES, 3, dtype=dtype)
    assert_same_in_both_modes(ops.grouping, features, neighbors(), *coordinates)
    assert_same_in_both_modes(ops.grouping, None, neighbors(), *coordinates)
    assert_same_in_both_modes(ops.subtraction, centers, features, neighbors())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_rows_that_move_in_packs(dtype):
    def dense(*shape):
        return values(*shape, dtype=dtype).detach().contiguous().requires_grad_()

    features, index = dense(ROWS, 48), neighbors()
    assert_same_in_both_modes(ops.grouping, features, index)
    assert_same_in_both_modes(ops.subtraction, dense(QUERIES, 48), features, index)
    for w in (1, 6):
        position, weight = dense(QUERIES, K, 48), dense(QUERIES, K, w)
        assert_same_in_both_modes(ops.aggregation, features, position, weight, index)


@pytest.mark.parametrize("power", [1, 2, 0.7])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_interpolation(power, dtype):
    distances = torch.rand(QUERIES, K)
    distances[0, 1], distances[1] = 0, math.inf
    features = values(ROWS, 6, dtype=dtype)
    assert_same_in_both_modes(ops.interpolation, features, neighbors(), distances, power)


# A weight's gradient takes one lane, some, or a whole warp; the last has weights to spare.
@pytest.mark.parametrize(("channels", "w"), [(16, 8), (50, 3), (130, 1), (2, 5)])
@pytest.mark.parametrize("has_position", [False, True])
def test_aggregation(channels, w, has_position):
    position = values(QUERIES, K, channels) if has_position else None
    arguments = values(ROWS, channels), position, values(QUERIES, K, w), neighbors()
    assert_same_in_both_modes(ops.aggregation, *arguments)


# Likewise for a head. The gradient of `weight` takes two levels of blocks, or three.
@pytest.mark.parametrize(("rows", "heads", "channels"), [(ROWS, 3, 20), (9, 1, 130), (2100, 2, 3)])
def test_attention(rows, heads, channels):
    query, key = values(rows, heads, channels), values(rows, heads, channels)
    edges = torch.randint(rows, (2, 70)).unbind()
    assert_same_in_both_modes(ops.attention_relation, query, key, *edges, values(channels))
    assert_same_in_both_modes(ops.attention_fusion, values(70, heads), key, *edges)


def test_a_row_with_too_many_edges_for_a_float32_sum():
    edges = 2**23 + 2
    weight, index = torch.ones(edges, 1), torch.zeros(edges, dtype=torch.int32)
    weight[::1024] = 2**20  # Soon so much that adding 1 changes no float32.
    assert_same_as_cpu(ops.attention_fusion, weight, torch.ones(1, 1, 1), index, index)


def test_deterministic_sums_repeat():
    features = torch.randn(2, 4, requires_grad=True)
    assert_repeatable(ops.grouping, features, torch.randint(-1, 2, (300, 8)))


@pytest.mark.parametrize(("k", "dilation"), [(1, 0), (3, 1), (9, 4)])
def test_dilation(k, dilation):
    assert_same_as_cpu(ops.dilate_neighbors, neighbors().sort(descending=True).values, k, dilation)


@pytest.mark.parametrize(("row", "distance"), [(ROWS, 1), (-2, 1), (0, -1), (0, math.nan)])
def test_the_first_offender_is_named_as_on_the_cpu(row, distance):
    index, distances = neighbors(), torch.rand(QUERIES, K)
    index[7:, 2], distances[7:, 2] = row, distance
    assert_refused_as_on_cpu(ops.interpolation, values(ROWS, 2), index, distances)
