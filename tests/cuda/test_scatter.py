"""Sizes that reach each path of the scatter family's kernels."""

from functools import partial

import pytest
import torch

import sureops
import sureops.torch as ops
from tests.cuda.support import (
    assert_refused_as_on_cpu,
    assert_repeatable,
    assert_same_as_cpu,
    deterministic,
    needs_kernels,
    on_cpu,
    on_device,
)
from tests.support import FLOATS, INTEGERS, LAYOUTS

pytestmark = needs_kernels

# Rows, channels, slots: narrow and wide rows; short slots, and some of several chunks.
SIZES = [(900, 1, 700), (5000, 1, 2), (2500, 3, 40), (700, 12, 300), (1200, 9, 2)]
REDUCTIONS = [ops.scatter_sum, ops.scatter_mean, ops.scatter_min, ops.scatter_max]
MOMENTS = [ops.scatter_softmax, ops.scatter_log_softmax, ops.scatter_logsumexp, ops.scatter_std]


@pytest.mark.parametrize(("rows", "channels", "slots"), SIZES)
@pytest.mark.parametrize("function", REDUCTIONS + MOMENTS)
def test_values_and_gradients(function, rows, channels, slots):
    src = torch.randn(rows, channels, dtype=torch.float64).round(decimals=1).requires_grad_()
    index = torch.randint(slots, (rows,))
    assert_same_as_cpu(function, src, index, 0)
    assert_same_as_cpu(function, src, index.sort().values, 0)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "mul"])
def test_dtypes_with_an_index_per_element(dtype, reduce):
    src = LAYOUTS["sliced"](torch.randint(-2, 3, (3, 40, 5)).to(dtype))
    arguments = src, torch.randint(9, src.shape, dtype=torch.int32), 1
    assert_same_as_cpu(ops.scatter, *arguments, reduce=reduce)
    with deterministic():
        assert_same_as_cpu(ops.scatter, *arguments, reduce=reduce)


@pytest.mark.parametrize("channels", [1, 6, 16])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_skewed_segments(channels, layout):
    indptr = torch.tensor([3, 3, 10, 2300, 2301, 2400])
    src = layout(torch.randn(2500, channels, dtype=torch.float64)).requires_grad_()
    assert_same_as_cpu(ops.segment_sum_csr, src, indptr)
    assert_same_as_cpu(ops.segment_max_csr, src, indptr)
    assert_same_as_cpu(ops.gather_csr, layout(torch.randn(5, channels).half()), indptr)


@pytest.mark.parametrize("channels", [1, 12])
def test_deterministic_sums_repeat(channels):
    src = torch.randn(3000, channels, dtype=torch.float64)
    assert_repeatable(ops.scatter_sum, src, torch.randint(5, (3000,)), 0)


def test_a_bad_index_gets_the_message_of_the_cpu_and_changes_nothing():
    def attempt(src, index, out):
        with pytest.raises(sureops.InputError) as caught:
            ops.scatter_sum(src, index, 0, out)
        return str(caught.value), out.clone(), ops.scatter_sum(src, index.clamp(0, 3), 0, out)

    index = torch.randint(4, (9000,))
    index[[5000, 8000]] = torch.tensor([4, -1])
    arguments = torch.ones(9000), index, torch.full((4,), 7.0)
    message, untouched, next_result = on_device(attempt, *arguments)
    expected = on_cpu(attempt, *arguments)
    assert "index[5000] is 4" in message
    assert message == expected[0]
    assert untouched.tolist() == [7] * 4
    assert torch.equal(next_result, expected[2])


def whole_numbers(rows, channels, dtype=torch.float32):
    """Sums of these are exact in any order, and their maxima tie."""
    return torch.randint(-3, 4, (rows, channels)).to(dtype)


def skewed_index(rows, slots):
    """Slot 1 has most rows, and the last slot has none."""
    return torch.where(torch.rand(rows) < 0.7, 1, torch.randint(slots - 1, (rows,)))


# Scalars and packs; one tile and several; groups within a warp and of a whole block; long slots.
DENSE = [(40, 1, 60), (3500, 2, 9), (3500, 12, 400), (3500, 35, 4), (600, 136, 5), (9000, 16, 3)]


@pytest.mark.parametrize(("rows", "channels", "slots"), DENSE)
@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_dense_rows(reduce, rows, channels, slots):
    src, index = whole_numbers(rows, channels).requires_grad_(), skewed_index(rows, slots)
    compare = partial(assert_same_as_cpu, getattr(ops, f"scatter_{reduce}"), src)
    compare(index, 0, dim_size=slots)
    compare(index.sort().values.int(), 0, dim_size=slots)  # Not known to be sorted.
    compare(index.sort().values, 0)
    with deterministic():
        compare(index, 0, dim_size=slots)
    indptr = index.bincount(minlength=slots).cumsum(0)
    assert_same_as_cpu(getattr(ops, f"segment_{reduce}_csr"), src, indptr)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("columns", [slice(0, 16), slice(1, 17), slice(3, 6)], ids=str)
@pytest.mark.parametrize("reduce", ["sum", "mean", "min"])
def test_dense_rows_that_are_sliced_and_added_to_out(reduce, columns, dtype):
    src, index = whole_numbers(3200, 24, dtype)[:, columns], skewed_index(3200, 30)
    src[5, 0] = torch.nan
    out = whole_numbers(30, src.shape[1], dtype)
    assert_same_as_cpu(getattr(ops, f"scatter_{reduce}"), src, index, 0, out)
    assert_same_as_cpu(getattr(ops, f"segment_{reduce}_coo"), src, index.sort().values, out)
    assert_same_as_cpu(ops.gather_coo, src, index.sort().values)


@pytest.mark.parametrize("channels", [1, 8, 9])
@pytest.mark.parametrize("function", [ops.scatter_sum, ops.scatter_mean])
def test_a_long_sum_does_not_stall(function, channels):
    """A float32 that holds 2^24 ignores each 1. The slots alternate, so no rows merge."""
    rows, index = 60_000, torch.arange(60_000) % 3
    src = torch.ones(rows, channels)
    src[:3] = 2**24
    expected = (2**24 + rows // 3) / (rows // 3 if function is ops.scatter_mean else 1)
    [result] = on_device(function, src, index, 0, dim_size=3)
    # Only the first 2,048 terms may be lost.
    torch.testing.assert_close(result, torch.full_like(result, expected), rtol=2**-12, atol=0)


def test_deterministic_bits_depend_on_neither_threads_nor_alignment():
    src, index = torch.randn(3000 * 16 + 1), skewed_index(3000, 9)
    misaligned = src[1:].view(3000, 16)
    assert_repeatable(ops.scatter_sum, misaligned, index, 0)
    with deterministic():
        sums = [
            on_device(ops.scatter_sum, x, index, 0)[0] for x in (misaligned, misaligned.clone())
        ]
    assert torch.equal(*sums)


@pytest.mark.parametrize("indptr", [[0, 700, 300, 900], [-5, 0, 900], [0, 10**12]])
def test_bad_offsets_are_refused_while_chunks_are_reduced(indptr):
    assert_refused_as_on_cpu(ops.segment_sum_csr, torch.ones(40_000, 32), torch.tensor(indptr))
