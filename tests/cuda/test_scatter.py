"""Sizes that reach each path of the scatter family's kernels."""

import pytest
import torch

import sureops
import sureops.torch as ops
from tests.cuda.support import (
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
