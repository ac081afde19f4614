"""Shapes that reach each CPU strategy, against PyTorch's own scatter_reduce and gather."""

import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import sureops.torch as ops
from tests.scatter.reference import broadcast
from tests.support import assert_same_bits_for_any_threads

pytestmark = pytest.mark.cpu_only

# (shape of src, dim, shape of index, slots)
SHAPES = {
    "few rows": ((50,), 0, (50,), 5000),
    "few wide rows": ((40, 37), 0, (40,), 2000),
    "few rows, an index each": ((30, 150), 0, (30, 150), 1100),
    "few rows in batches": ((3, 20, 2), 1, (3, 20), 1100),
    "ranges of slots": ((60_000,), 0, (60_000,), 40_001),
    "ranges of wide slots": ((9000, 33), 0, (9000,), 20_001),
    "short rows": ((1500, 4), 1, (1500, 4), 3),
    "short rows, one index": ((3, 700, 5), 2, (5,), 4),
    "short rows of channels": ((500, 4, 3), 1, (500, 4), 3),
    "short columns": ((4, 1300), 0, (4, 1300), 3),
}


def problem(name, dtype):
    shape, dim, index_shape, slots = SHAPES[name]
    # Some slots are shared even where there are many.
    index = torch.randint(slots, index_shape)
    index = torch.where(
        torch.rand(index_shape) < 0.3, index.roll(1, dim * (index.dim() > 1)), index
    )
    src = torch.tensor([-2, -1, 1, 1, 2])[torch.randint(5, shape)].to(dtype)
    return src, index, dim, [slots if d == dim else size for d, size in enumerate(shape)]


def expected_reduction(src, index, dim, shape, reduce, old):
    src, each = src.double(), broadcast(index, src, dim)
    start = src.new_full(shape, reduce == "mul") if old is None else old.double()
    if reduce == "mean":
        counts = src.new_zeros(shape).scatter_add(dim, each, torch.ones_like(src))
        return start.scatter_add(dim, each, src) / counts.clamp(min=1)
    rule = {"sum": "sum", "mul": "prod", "min": "amin", "max": "amax"}[reduce]
    return start.scatter_reduce(
        dim, each, src, rule, include_self=old is not None or rule == "prod"
    )


def old_values(shape, dtype, layout):
    old = torch.randint(-2, 3, shape).to(dtype)
    if layout == "padded":
        return torch.cat([old, old], -1)[..., : shape[-1]]
    return old if layout == "contiguous" else None


@pytest.mark.parametrize("layout", [None, "contiguous", "padded"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32])
@pytest.mark.parametrize("name", SHAPES)
def test_reductions(name, dtype, layout):
    src, index, dim, shape = problem(name, dtype)
    for reduce in ("sum", "mean", "mul", "min", "max"):
        out = old_values(shape, dtype, layout)
        expected = expected_reduction(src, index, dim, shape, reduce, out)
        expected = expected if dtype.is_floating_point else expected.floor()
        got = ops.scatter(src, index, dim, out, shape[dim], reduce)
        assert_close(got, expected.to(dtype))


@pytest.mark.parametrize("layout", [None, "padded"])
@pytest.mark.parametrize("name", SHAPES)
def test_the_first_greatest_element_wins(name, layout):
    src, index, dim, shape = problem(name, torch.float32)
    out, each, length = (
        old_values(shape, src.dtype, layout),
        broadcast(index, src, dim),
        src.shape[dim],
    )
    best = expected_reduction(src, index, dim, shape, "max", out).float()
    wins = src == best.gather(dim, each)
    if out is not None:
        wins &= src > out.gather(dim, each)
    positions = torch.where(wins, broadcast(torch.arange(length), src, dim), length)
    first = torch.full(shape, length).scatter_reduce(dim, each, positions, "amin")
    values, arg = ops.scatter_max(src.requires_grad_(), index, dim, out, shape[dim])
    assert_close((values, arg), (best, first))
    values.sum().backward()
    assert_close(src.grad, (first.gather(dim, each) == positions).float() * wins)


@pytest.mark.parametrize("name", SHAPES)
def test_composites_and_gathers(name):
    src, index, dim, shape = problem(name, torch.float64)
    each, zeros = broadcast(index, src, dim), src.new_zeros(shape)
    total, counts = (zeros.scatter_add(dim, each, part) for part in (src.exp(), src * 0 + 1))
    assert_close(
        ops.scatter_softmax(src, index, dim, shape[dim]), src.exp() / total.gather(dim, each)
    )
    assert_close(
        ops.scatter_logsumexp(src, index, dim, dim_size=shape[dim]),
        total.log().where(counts > 0, 0),
    )
    out = old_values(shape, src.dtype, "padded")
    expected = (total + out.exp()).log()
    assert_close(ops.scatter_logsumexp(src, index, dim, out), expected)

    centered = src - (zeros.scatter_add(dim, each, src) / counts).gather(dim, each)
    variance = zeros.scatter_add(dim, each, centered**2) / ((counts - 1).clamp(min=1) + 1e-6)
    assert_close(ops.scatter_std(src, index, dim, dim_size=shape[dim]), variance.sqrt())

    # With autograd, `initial` and the result are different tensors. The gradient is a gather.
    old, seed = old_values(shape, src.dtype, "contiguous"), torch.randn_like(zeros)
    expected = old.scatter_add(dim, each, src)
    got = ops.scatter_sum(src.requires_grad_(), index, dim, old)
    assert_close(got, expected)
    assert_close(torch.autograd.grad(got, src, seed)[0], seed.gather(dim, each))


@pytest.mark.parametrize("name", SHAPES)
def test_threads_change_no_bit(name):
    src, index, dim, shape = problem(name, torch.float32)
    src = torch.randn_like(src)
    for function in (ops.scatter_sum, ops.scatter_mean, ops.scatter_logsumexp):
        assert_same_bits_for_any_threads(lambda f=function: f(src, index, dim, None, shape[dim]))


@pytest.mark.parametrize("name", SHAPES)
def test_a_bad_index_is_named_and_changes_nothing(name):
    src, index, dim, shape = problem(name, torch.float32)
    index.view(-1)[-1] = 2**32
    for reduce in ("sum", "max"):
        for out in (None, torch.ones(shape)):
            with pytest.raises(RuntimeError, match=r"index\[.*\] is 4294967296"):
                ops.scatter(src, index, dim, out, shape[dim], reduce)
            assert out is None or (out == 1).all()


@pytest.mark.parametrize("slots", [400_000, 4_000_000])
@pytest.mark.parametrize("period", [2, 256])
def test_one_long_slot_among_many_is_summed_accurately(slots, period):
    index = torch.arange(400_000)
    index[torch.arange(400_000) % period >= period // 2] = 0
    count = int((index == 0).sum())
    total = ops.scatter_sum(torch.full(index.shape, 0.1), index, out=torch.zeros(slots))[0]
    assert math.isclose(total, 0.1 * count, rel_tol=1e-6)


@pytest.mark.parametrize("reduce", ["sum", "mean", "mul", "max"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("channels", [1, 32])
def test_a_small_scatter_leaves_the_rest_of_out_untouched(reduce, dtype, channels):
    """Any arithmetic would quieten a signalling NaN."""
    bits = np.int32(0x7F800001) if dtype == torch.float32 else np.int16(0x7C01)
    raw = torch.from_numpy(np.full((5000, channels), bits))
    ops.scatter(
        torch.ones(2, channels, dtype=dtype), torch.tensor([1, 0]), 0, raw.view(dtype), None, reduce
    )
    assert (raw[2:] == int(bits)).all()


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_many_short_sorted_rows(reduce, channels):
    src = torch.randint(-3, 4, (2, 700, 5, *channels)).float()
    index = torch.randint(3, (2, 700, 5)).sort().values
    indptr = torch.searchsorted(index, torch.arange(4).repeat(2, 700, 1))
    expected = expected_reduction(src, index, 2, (2, 700, 3, *channels), reduce, None).float()
    assert_close(ops.segment_coo(src, index, None, 3, reduce), expected)
    for out in (None, old_values(expected.shape, src.dtype, "padded")):
        assert_close(ops.segment_csr(src, indptr, out, reduce), expected)
    gathered = expected.gather(2, broadcast(index, src, 2))
    assert_close(ops.gather_coo(expected, index), gathered)
    assert_close(ops.gather_csr(expected, indptr), gathered)


@pytest.mark.parametrize("position", [1, 2047, 2048, 2049, 4096, 4999])
def test_a_decrease_is_found_anywhere_in_short_rows(position):
    index = torch.arange(1, 6).repeat(1000, 1)
    index.view(-1)[position] = 0
    with pytest.raises(RuntimeError, match=rf"index\[{position // 5}, {position % 5}\] is 0"):
        ops.segment_sum_coo(torch.ones(1000, 5), index)


def test_a_softmax_takes_slot_numbers_of_any_size():
    index = torch.tensor([2**60, 7, 2**60, 2**63 - 2])
    assert ops.scatter_softmax(torch.ones(4), index).tolist() == [0.5, 1, 0.5, 1]
