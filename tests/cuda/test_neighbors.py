"""Sizes that reach each path of the neighbour searches' kernels."""

import contextlib
from functools import partial

import pytest
import torch

import sureops
import sureops.torch as ops
from tests.cuda.support import (
    EMULATED,
    assert_same_as_cpu,
    mirror,
    needs_kernels,
    on_cpu,
    on_device,
    switched,
)
from tests.neighbors.reference import batch_of, ptr_of

pytestmark = needs_kernels

same = partial(assert_same_as_cpu, rtol=0, atol=0)

SHAPES = {
    "uniform": lambda n, d: torch.rand(n, d),
    "lattice": lambda n, d: torch.randint(8, (n, d)) / 8,
    "coincident": lambda n, d: torch.full((n, d), 0.25),
    "huge": lambda n, d: torch.randint(-2, 3, (n, d)) * 1.5e38,
}


def check_all(shape, sizes_x, sizes_y, width, dtype, k, r):
    x, y = (SHAPES[shape](sum(sizes), width).to(dtype) for sizes in (sizes_x, sizes_y))
    batches, ptrs = (batch_of(sizes_x), batch_of(sizes_y)), (ptr_of(sizes_x), ptr_of(sizes_y))
    same(ops.knn, x, y, k, *batches)
    same(ops.radius, x, y, r, *batches, k, ignore_same_index=True)
    same(ops.knn_padded, x, y, k, *ptrs)
    same(ops.search_by_offset, x, y, k, ptrs[0][1:], ptrs[1][1:].int())
    same(ops.ball_query, x, y, r, k, *ptrs, r / 3)
    same(ops.random_ball_query, x, y, r, k, *ptrs, r / 3, torch.randperm(len(x)))


@pytest.mark.parametrize(
    ("shape", "width", "dtype", "k", "r"),
    [
        ("uniform", 3, torch.float32, 5, 0.4),
        ("lattice", 2, torch.float64, 70, 0.6),
        ("lattice", 3, torch.float16, 150, 2.0),
        ("uniform", 17, torch.float32, 33, 1.6),
    ],
)
def test_tiles(shape, width, dtype, k, r):
    check_all(shape, [600, 0, 3, 257], [9, 2, 1, 8], width, dtype, k, r)


@pytest.mark.parametrize(
    ("shape", "width", "dtype", "k", "r"),
    [
        ("uniform", 3, torch.float32, 140, 0.3),
        ("uniform", 8, torch.float64, 4, 0.6),
        ("lattice", 2, torch.float64, 70, 0.15),
        ("coincident", 1, torch.bfloat16, 3, 1.0),
        ("huge", 3, torch.float32, 40, 1.0),
    ],
)
def test_trees(shape, width, dtype, k, r):
    check_all(shape, [45, 0, 4200, 7, 990], [2, 1, 4, 1, 2], width, dtype, k, r)


@pytest.mark.parametrize("scale", [1e25, 1e-25])
def test_a_deferred_call_scales_on_the_device(scale):
    x, y = torch.rand(300, 3) * scale, torch.rand(9, 3) * scale
    with switched(mirror, deferred=1) if EMULATED else contextlib.nullcontext():
        same(ops.knn_padded, x, y, 5)
        same(ops.radius_padded, x, y, 0.3 * scale, 5)
        same(ops.ball_query, x, y, 0.3 * scale, 5)


def test_a_tree_of_four_levels():
    x, y = torch.rand(34_000, 3), torch.rand(20, 3) * 1.2
    same(ops.knn_padded, x, y, 16)
    same(ops.radius_padded, x, y, 0.1, 16)


@pytest.mark.parametrize("sizes", [[70, 1, 20], [4100, 1, 20]])
def test_graphs(sizes):
    x, batch = torch.rand(sum(sizes), 2), batch_of(sizes)
    same(ops.knn_graph, x, 2, batch)
    same(ops.radius_graph, x[-91:], 0.3, batch[-91:], max_num_neighbors=9)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_cosine(dtype):
    x = torch.randn(300, 9, dtype=dtype)
    x[[2, 200]] = 0
    same(ops.knn_padded, x, x[:10], 7, cosine=True)


def test_a_repeat_in_the_order_gets_the_message_of_the_cpu():
    def attempt(x, order):
        with pytest.raises(sureops.InputError) as caught:
            ops.random_ball_query(x, x, 1.0, 2, order=order)
        return str(caught.value)

    order = torch.arange(600)
    order[[400, 550]] = torch.tensor([7, 3])
    arguments = attempt, torch.rand(600, 3), order
    assert "order[400] is 7" in on_device(*arguments)[0]
    assert on_device(*arguments) == on_cpu(*arguments)
