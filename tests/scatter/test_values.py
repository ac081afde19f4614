import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import sureops
import sureops.torch as ops
from sureops._ops.scatter import functions
from tests.scatter import reference
from tests.support import FLOATS, INTEGERS, LAYOUTS, assert_same_bits_for_any_threads

INF, NAN = math.inf, math.nan
T = torch.tensor


def exactly(got, expected):
    assert_close(got, T(expected, dtype=got.dtype), rtol=0, atol=0, equal_nan=True)


def test_max_of_two_rows():
    values, arg = ops.scatter_max(
        T([[2, 0, 1, 4, 3], [0, 2, 1, 3, 4]]), T([[4, 5, 4, 2, 3], [0, 0, 2, 2, 1]])
    )
    assert values.tolist() == [[0, 0, 4, 3, 2, 0], [2, 4, 3, 0, 0, 0]]
    assert arg.tolist() == [[5, 5, 3, 4, 0, 1], [1, 4, 3, 5, 5, 5]]


@st.composite
def problems(draw, dtypes):
    """Return (src, index, dim, slots), in any layouts, with any broadcasting of the index."""
    generator = torch.Generator().manual_seed(draw(st.integers(0, 2**20)))
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 5]), min_size=0, max_size=2))
    dim, slots = draw(st.integers(0, len(shape))), draw(st.integers(1, 4))
    shape.insert(dim, draw(st.sampled_from([1, 2, 9, 40])))
    index_shape = [shape[dim]]
    if draw(st.booleans()) and len(shape) > 1:
        index_shape = [s if d == dim or draw(st.booleans()) else 1 for d, s in enumerate(shape)]
    index = torch.randint(slots, index_shape, generator=generator)
    if draw(st.booleans()):
        index = index.sort(dim if len(index_shape) > 1 else 0).values
    dtype = draw(st.sampled_from(dtypes))
    src = torch.randint(
        -4, 5, shape, generator=generator
    )  # Exact in every dtype, and full of ties.
    src = (src / 4 if dtype.is_floating_point else src).to(dtype)
    layouts = st.sampled_from(list(LAYOUTS.values()))
    index = index.to(draw(st.sampled_from([torch.int32, torch.int64])))
    return draw(layouts)(src), draw(layouts)(index), dim, slots


@pytest.mark.parametrize("reduce", ["sum", "mean", "mul", "min", "max", "logsumexp", "std"])
@given(data=st.data())
def test_reductions_match_the_reference(reduce, data):
    dtypes = FLOATS if reduce in ("logsumexp", "std") else FLOATS + INTEGERS
    src, index, dim, slots = data.draw(problems(dtypes))
    out = None
    if data.draw(st.booleans()):
        shape = [slots if d == dim else size for d, size in enumerate(src.shape)]
        out = LAYOUTS[data.draw(st.sampled_from(list(LAYOUTS)))](src.new_ones(shape))
    values, arg = reference.scatter(src, index, dim, slots, reduce, out)
    got = getattr(ops, f"scatter_{reduce}")(src, index, dim, out, slots)
    if reduce in ("min", "max"):
        got, got_arg = got
        assert_close(got_arg, arg)
    assert out is None or got is out
    assert_close(got, values.to(src.dtype))


@given(problems(FLOATS))
def test_softmax_matches_the_reference(problem):
    src, index, dim, _ = problem
    expected = reference.log_softmax(*problem)
    assert_close(ops.scatter_log_softmax(src, index, dim), expected.to(src.dtype))
    assert_close(ops.scatter_softmax(src, index, dim), expected.exp().to(src.dtype))


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
@pytest.mark.parametrize("channels", [1, 7, 64, 131, 1100])
@pytest.mark.parametrize("reduce", ["sum", "min", "max"])
def test_three_ways_to_name_slots_agree(dtype, channels, reduce):
    counts = T([0, 700, 1, 0, 17, 1300, 2])
    index = torch.arange(len(counts)).repeat_interleave(counts)
    indptr = torch.cat([T([0]), counts.cumsum(0)])
    src = torch.randint(0, 3, (len(index), channels)).to(dtype)
    rule = {"sum": "sum", "min": "amin", "max": "amax"}[reduce]
    expected = torch.zeros(len(counts), channels, dtype=torch.int64).scatter_reduce(
        0, index[:, None].expand_as(src), src.long(), rule, include_self=False
    )
    shuffle = torch.randperm(len(index))
    for got in (
        ops.scatter(src[shuffle], index[shuffle], 0, reduce=reduce),
        ops.segment_coo(src, index, reduce=reduce),
        ops.segment_csr(src, indptr, reduce=reduce),
    ):
        assert_close(got, expected.to(dtype), rtol=0, atol=0)
    assert_close(ops.gather_coo(got, index), got[index])
    assert_close(ops.gather_csr(got, indptr), got[index])


@pytest.mark.parametrize("channels", [1, 2, 70, 150])
@pytest.mark.parametrize("ordered", [False, True])
def test_long_slots_and_thread_counts(channels, ordered):
    rows = 70_000 if channels < 70 else 3000
    src = torch.randn(rows, channels).mul(4).round() / 4
    index = torch.randint(3, (rows,))
    index = index.sort().values if ordered else index
    parts = [(index == slot).nonzero()[:, 0] for slot in range(3)]
    assert_close(
        ops.scatter_max(src, index, 0)[1], torch.stack([p[src[p].argmax(0)] for p in parts])
    )
    assert_close(ops.scatter_mean(src, index, 0), torch.stack([src[p].mean(0) for p in parts]))
    assert_close(ops.scatter_std(src, index, 0), torch.stack([src[p].std(0) for p in parts]))
    weights = ops.scatter_softmax(src, index, 0)
    assert_close(weights[parts[1]], src[parts[1]].double().softmax(0).float(), rtol=1e-4, atol=0)
    noisy = torch.randn_like(src)
    for function in (ops.scatter_sum, ops.scatter_min, ops.scatter_logsumexp):
        assert_same_bits_for_any_threads(lambda f=function: f(noisy, index, 0))


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.int16])
@pytest.mark.parametrize(
    ("shape", "index_shape", "slots"),
    [
        ((40_001,), (40_001,), 30_000),  # Threads take ranges of slots.
        ((300, 37), (300, 37), 90),  # An index for each element.
        ((5, 150), (5, 150), 11),  # Few rows, added in place.
        ((900, 13), (900,), 50),  # Rows short enough to go unsorted.
    ],
)
def test_reductions_in_one_pass(dtype, shape, index_shape, slots):
    src, index = torch.randint(-3, 4, shape), torch.randint(slots, index_shape)
    each = index.view(len(src), -1).expand(-1, src[0].numel()).view(shape)
    for reduce, rule in [("sum", "sum"), ("max", "amax")]:
        expected = src.new_zeros(slots, *shape[1:])
        expected.scatter_reduce_(0, each, src, rule, include_self=False)
        got = ops.scatter(src.to(dtype), index, 0, dim_size=slots, reduce=reduce)
        assert_close(got, expected.to(dtype), rtol=0, atol=0)
    values, arg = ops.scatter_max(src.to(dtype), index, 0, dim_size=slots)
    assert_close(torch.cat([src, 0 * src[:1]]).gather(0, arg).to(dtype), values)
    noisy = torch.randn(shape).to(dtype)
    for function in (ops.scatter_sum, ops.scatter_mean, ops.scatter_min):
        assert_same_bits_for_any_threads(lambda f=function: f(noisy, index, 0, dim_size=slots))


@pytest.mark.parametrize("channels", [1, 2])
def test_a_float32_sum_of_twenty_million_rows_does_not_stall(channels):
    rows = 20_000_000
    ones, index = torch.ones(()).expand(rows, channels), T([0]).expand(rows)
    exactly(ops.segment_sum_csr(ones, T([0, rows])), [[rows] * channels])
    assert_close(
        ops.scatter_logsumexp(ones, index, 0), torch.full((1, channels), 1 + math.log(rows))
    )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("channels", [1, 9])
def test_what_cannot_win(dtype, channels):
    lowest = torch.finfo(dtype).min
    src = T([NAN, -INF, lowest, NAN, 1, INF], dtype=dtype)[:, None].repeat(1, channels)
    index, indptr = T([0, 0, 1, 3, 3, 4]), T([0, 2, 3, 3, 5, 6])
    for sign, name in ((1, "max"), (-1, "min")):
        values, arg = getattr(ops, f"scatter_{name}")(sign * src, index, 0)
        exactly(sign * values[:, -1], [0, 0, 0, 1, INF])
        exactly(arg[:, -1], [6, 6, 6, 4, 5])
        values, _ = getattr(ops, f"segment_{name}_csr")(sign * src, indptr)
        exactly(sign * values[:, -1], [lowest, lowest, 0, 1, INF])
    _, arg = ops.scatter_max(src, index, 0, out=src.new_full((5, channels), -INF))
    exactly(arg[:, -1], [6, 2, 6, 4, 5])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_an_integer_at_its_limit_wins(dtype):
    least = torch.iinfo(dtype).min
    for shape in ((2,), (2, 9)):
        src = torch.full(shape, least, dtype=dtype)
        for values, arg in (
            ops.scatter_max(src, T([0, 0]), 0),
            ops.segment_max_csr(src, T([0, 2])),
        ):
            assert values.unique().tolist() == [least]
            assert arg.unique().tolist() == [0]


def test_the_two_integer_means():
    exactly(ops.scatter_mean(T([-3, -4]), T([0, 0])), [-4])
    exactly(ops.segment_mean_coo(T([-3, -4]), T([0, 0])), [-3])
    exactly(ops.scatter_mean(T([100, 100], dtype=torch.int8), T([0, 0])), [100])


def test_bool_and_complex_sums():
    exactly(ops.scatter_sum(T([True, True, False]), T([0, 0, 2])), [True, False, False])
    src = T([1 + 2j, 3 - 1j, 5j])
    exactly(ops.scatter_sum(src, T([1, 1, 0])), [5j, 4 + 1j])
    exactly(ops.scatter_sum(src.conj(), T([1, 1, 0]), out=T([1j, 1j])), [-4j, 4])


@pytest.mark.parametrize(("repeats", "channels"), [(1, 1), (32, 1), (1, 9)])
def test_infinities_and_nan_in_fused_functions(repeats, channels):
    src, index = T([-INF, -INF, INF, 1, NAN, INF, -INF, 0]), T([0, 0, 1, 1, 2, 2, 3, 3])
    src, index = src[:, None].repeat(1, channels), index.repeat_interleave(repeats)
    src, rest = src.repeat_interleave(repeats, 0), math.log(repeats)

    def check(got, expected):
        assert_close(got[:, -1], T(expected), equal_nan=True)

    check(ops.scatter_logsumexp(src, index, 0, dim_size=5), [-INF, INF, NAN, rest, 0])
    out = T([2, NAN, 0, INF, -INF])[:, None].repeat(1, channels)
    check(ops.scatter_logsumexp(src, index, 0, out), [2, NAN, NAN, INF, -INF])
    check(ops.scatter_softmax(src, index, 0)[4 * repeats :: repeats], [NAN, NAN, 0, 1 / repeats])
    check(ops.scatter_log_softmax(src, index, 0)[::repeats][[0, 6, 7]], [-INF, -INF, -rest])


def test_the_deviation_of_integers_is_a_float():
    assert ops.scatter_std(T([1, 3]), T([0, 0]), unbiased=False).item() == pytest.approx(1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_exp_and_log_keep_their_precision_over_the_whole_range(dtype):
    info = torch.finfo(dtype)
    x = torch.linspace(math.log(info.tiny) - 20, 0, 5000, dtype=dtype)
    pairs, index = torch.stack([x, torch.zeros_like(x)]), T([0, 0])
    expected = pairs.double().softmax(0).to(dtype)
    assert_close(ops.scatter_softmax(pairs, index, 0), expected, rtol=4 * info.eps, atol=info.tiny)
    for eps in (0.0, info.tiny / 1024, 1e-12, 0.3, 1e30):
        got = ops.scatter_log_softmax(T([0.0], dtype=dtype), T([0]), eps=eps)
        assert got.item() == pytest.approx(-math.log(1 + eps), rel=4 * info.eps, abs=info.eps)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_every_half_value_is_read_and_rounded_like_pytorch(dtype):
    every = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)
    for partner in (torch.zeros_like(every), every.roll(1), every[torch.randperm(len(every))]):
        expected = (every.float() + partner.float()).to(dtype)
        got = ops.segment_sum_csr(torch.stack([every, partner]), T([0, 2]))[0]
        assert_close(got, expected, rtol=0, atol=0, equal_nan=True)


def test_offsets_may_leave_positions_out_and_differ_by_row():
    src, indptr = torch.arange(10.0).view(2, 5), T([[1, 3, 4], [0, 0, 2]])
    sums = ops.segment_sum_csr(src, indptr, out=torch.full((2, 2), 9.0))
    exactly(sums, [[3, 3], [0, 11]])
    exactly(ops.gather_csr(sums, indptr), [[0, 3, 3, 3], [11, 11, 0, 0]])
    exactly(ops.gather_csr(sums, indptr, -src), [[0, 3, 3, 3, -4], [11, 11, -7, -8, -9]])


@pytest.mark.parametrize("name", ["sum", "mean", "mul", "logsumexp", "std"])
def test_empty_input(name):
    function, nothing = getattr(ops, f"scatter_{name}"), torch.zeros(0, dtype=torch.int64)
    assert function(torch.zeros(0, 3), nothing, 0).shape == (0, 3)
    assert function(torch.zeros(2, 0), T([0, 4]), 0).shape == (5, 0)
    exactly(function(torch.zeros(0, 1), nothing, 0, dim_size=2), [[0], [0]])


@pytest.mark.parametrize("function", [ops.scatter_sum, ops.scatter_mean, ops.segment_sum_coo])
def test_an_empty_list_as_index(function):
    exactly(function(T([]), T([]), dim_size=2), [0, 0])


def test_empty_segments_and_gathers():
    nothing = torch.zeros(0, dtype=torch.int64)
    assert ops.segment_max_csr(torch.zeros(4, 3), nothing)[0].shape == (0, 3)
    assert ops.gather_csr(torch.zeros(0, 3), nothing).shape == (0, 3)
    assert ops.scatter_softmax(torch.zeros(0, 3), nothing, 0).shape == (0, 3)
    exactly(ops.gather_csr(torch.zeros(0), T([2])), [0, 0])


@pytest.mark.parametrize("name", sorted(functions.__all__))
def test_arrays_give_what_tensors_give(name):
    src = torch.randn(3 if name.startswith("gather") else 5, 4).flip(0)
    index = T([0, 2, 2, 5]) if name.endswith("csr") else T([0, 0, 2, 2, 2])
    options = {"dim": 0} if name.startswith("scatter") else {}
    backwards = np.ascontiguousarray(src.numpy()[::-1, ::-1])[::-1, ::-1]
    got = getattr(sureops, name)(backwards, index.tolist(), **options)
    expected = getattr(ops, name)(src, index, **options)
    pairs = zip(got, expected, strict=True) if isinstance(got, tuple) else [(got, expected)]
    for array, tensor in pairs:
        assert_close(torch.from_numpy(array), tensor)
