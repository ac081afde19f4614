"""Sizes that reach each path of the sparse kernels."""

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
from tests.spmm.reference import random_pattern

pytestmark = needs_kernels
# Long rows that start on and off a chunk's boundary, two in one chunk, and one that just is not.
LENGTHS = (512, 0, 3, 300, 257, 256, 1, 700)


def whole_numbers(*shape, dtype=torch.float32):
    return torch.randint(-2, 3, shape).to(dtype).requires_grad_(dtype.is_floating_point)


@pytest.mark.parametrize("reduce", ["mean", "min"])
@pytest.mark.parametrize(
    ("dtype", "channels"),
    [(torch.float32, 8), (torch.float32, 3), (torch.float64, 4), (torch.int64, 2)],
)
def test_products(reduce, dtype, channels):
    rowptr, col = random_pattern(LENGTHS, 9)
    inputs = whole_numbers(len(col), 2, dtype=dtype), whole_numbers(2, 9, 2, channels, dtype=dtype)
    assert_same_as_cpu(ops.spmm, rowptr, col, *inputs, reduce, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("channels", [4, 5])
def test_halves(dtype, channels):
    rowptr, col = random_pattern((3, 0, 300), 9)
    value, mat = torch.randn(len(col), dtype=dtype), torch.randn(9, channels, dtype=dtype)
    assert_same_as_cpu(ops.spmm_winners, rowptr, col, value, mat, rtol=0, atol=0)
    assert_same_as_cpu(ops.sddmm, rowptr, col, mat[:3], mat)


@pytest.mark.parametrize("channels", [1, 12, 33, 140])
def test_teams_of_the_sampled_product(channels):
    rowptr, col = random_pattern((3, 0, 40), 9)
    a, b = (whole_numbers(rows, channels).detach() for rows in (3, 9))
    assert_same_as_cpu(ops.sddmm, rowptr, col, a, b)


def test_a_deterministic_maximum():
    rowptr, col = random_pattern((5, 0, 30, 9), 3)
    inputs = torch.randn(44, 2, requires_grad=True), torch.randn(2, 3, 2, 5, requires_grad=True)
    assert_repeatable(ops.spmm, rowptr, col, *inputs, "max")
    with deterministic():
        assert_same_as_cpu(ops.spmm, rowptr, col, *inputs, "max")


# The sort takes one block or several, and a position is one key or two.
@pytest.mark.parametrize(("count", "spread"), [(300, 1), (2100, 1), (300, 2**40)])
def test_sorts(count, spread):
    row, col = torch.randint(20, (2, count)) * spread
    assert_same_as_cpu(ops.coo_coalesce, row, col)
    assert_same_as_cpu(
        ops.coo_to_csr, row // spread, col * (2**18 if spread > 1 else 1), by_column=True
    )


@pytest.mark.parametrize("rowptr", [[0, 2, 2], [1, 2, 3], [0, 4, 3], [-1, 2, 3], [0, 2, 4]])
def test_bad_boundaries(rowptr):
    arguments = torch.tensor(rowptr), torch.tensor([0, 1, 0]), None, torch.ones(2, 4)
    assert_refused_as_on_cpu(ops.spmm, *arguments)
