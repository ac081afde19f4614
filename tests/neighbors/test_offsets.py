"""Clouds that are given by their ends."""

import pytest
import torch

import sureops.torch as ops
from sureops._ops.neighbors.functions.tables import offset_search
from tests.neighbors.reference import ptr_of
from tests.support import refused

pytestmark = pytest.mark.any_isa


@pytest.mark.parametrize(
    ("points", "queries"), [([0, 30, 0, 2], [0, 9, 3, 0]), ([4], [0]), ([0], [2]), ([], [])]
)
def test_offsets_give_what_boundaries_do(points, queries):
    x, y = torch.rand(sum(points), 3), torch.rand(sum(queries), 3)
    ptrs = ptr_of(points), ptr_of(queries)
    offsets = [ptr[1:] for ptr in ptrs]
    torch.testing.assert_close(
        ops.search_by_offset(x, y, 4, *offsets), ops.knn_padded(x, y, 4, *ptrs)
    )
    torch.testing.assert_close(
        ops.search_by_offset(x, y, 4, *offsets, r=0.5), ops.radius_padded(x, y, 0.5, 4, *ptrs)
    )


@pytest.mark.parametrize(
    ("offset_x", "offset_y", "options", "words"),
    [
        ([2, 5], [5], {}, ["offset_y", "(1,)"]),
        ([2, 4], [2, 5], {}, ["offset_x", "0 to 4", "5 points"]),
        ([1, 5], [0, 5], {"leading_zero": True}, ["offset_x", "1 to 5"]),
        ([], [], {"leading_zero": True}, ["offset_x is empty"]),
        ([0, 5], [1, 5], {"fill": "start"}, ["cloud 0 of x is empty"]),
    ],
)
def test_bad_offsets_are_refused(offset_x, offset_y, options, words):
    x, offsets = (
        torch.rand(5, 3),
        [torch.tensor(o, dtype=torch.int64) for o in (offset_x, offset_y)],
    )
    with refused(*words):
        offset_search("search", x, x, *offsets, kind="knn", k=2, **options)
