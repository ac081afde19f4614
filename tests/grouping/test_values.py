import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import sureops
import sureops.torch as ops
from tests.grouping import reference
from tests.grouping.reference import CASES, converted, example, result_and_gradients
from tests.support import FLOATS, INTEGERS, LAYOUTS, assert_same_bits_for_any_threads
from tests.support import result_and_gradients as with_gradients

TOLERANCES = {torch.float64: 1e-10, torch.float32: 2e-4, torch.float16: 2e-3, torch.bfloat16: 2e-2}


def check(case, dtype=torch.float32, layout=LAYOUTS["contiguous"], **sizes):
    name, args = example(case, **sizes)
    args = converted(args, lambda arg: arg.to(dtype))
    exact = converted(args, torch.Tensor.double)
    expected = result_and_gradients(getattr(reference, name), name, exact)
    args = [layout(arg) if isinstance(arg, torch.Tensor) else arg for arg in args]
    got = result_and_gradients(getattr(ops, name), name, args, layout)
    widened = case == "grouping with points" and dtype != torch.float64
    assert got[0].dtype == (torch.float32 if widened else dtype)
    assert_close(got, expected, rtol=TOLERANCES[dtype], atol=TOLERANCES[dtype], check_dtype=False)


@pytest.mark.parametrize("case", CASES)
@given(
    n=st.integers(0, 9),
    m=st.integers(0, 9),
    k=st.integers(0, 5),
    c=st.integers(0, 70),
    w=st.integers(1, 40),
    dtype=st.sampled_from(FLOATS),
    index_dtype=st.sampled_from([torch.int32, torch.int64]),
    layout=st.sampled_from(list(LAYOUTS)),
)
@settings(max_examples=25)
def test_any_small_call(case, layout, **options):
    check(case, layout=LAYOUTS[layout], **options)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_widths_around_a_vector(case, dtype):
    for c, w in [(1, 1), (3, 7), (4, 5), (8, 6), (32, 4), (48, 6), (64, 1), (96, 24), (131, 17)]:
        check(case, dtype, c=c, w=w)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("layout", ["contiguous", "sliced"])
def test_rows_with_many_edges(case, layout):
    check(case, torch.float64, LAYOUTS[layout], n=2, m=3, k=300, c=19)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("k", [1024, 2100])
def test_rows_of_several_blocks_of_edges(case, k):
    check(case, torch.float64, n=2, m=2, k=k, c=5)


@pytest.mark.cpu_only
@pytest.mark.parametrize("case", CASES)
def test_large_calls_are_right_and_reproducible(case):
    sizes = {"n": 4000, "m": 3000, "k": 12, "c": 35}
    check(case, torch.float64, **sizes)
    name, args = example(case, **sizes)
    args = converted(args, torch.Tensor.float)
    assert_same_bits_for_any_threads(lambda: result_and_gradients(getattr(ops, name), name, args))


@pytest.mark.parametrize("case", CASES)
def test_broadcast_gradient(case):
    name, args = example(case)
    got, expected = (
        result_and_gradients(
            getattr(module, name), name, args, lambda seed: seed.new_ones(()).expand_as(seed)
        )
        for module in (ops, reference)
    )
    assert_close(got, expected)


@pytest.mark.parametrize("case", CASES)
def test_numpy_agrees(case):
    name, args = example(case)
    arrays = [arg.numpy() if isinstance(arg, torch.Tensor) else arg for arg in args]
    np.testing.assert_array_equal(getattr(sureops, name)(*arrays), getattr(ops, name)(*args))


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS, *FLOATS])
def test_grouping_alone_keeps_the_dtype(dtype):
    features, index = torch.randint(3, (9, 37)).to(dtype), torch.randint(-1, 9, (4, 5))
    assert_close(ops.grouping(features, index), reference.grouping(features, index), rtol=0, atol=0)


def test_grouping_of_points_alone_and_around_themselves():
    points, index = torch.randn(6, 2), torch.randint(-1, 6, (6, 4))
    expected = reference.grouping(points[:, :0], index, points)
    assert_close(ops.grouping(None, index, points), expected)
    assert_close(sureops.grouping(None, index.numpy(), points.numpy()), expected.numpy())


def test_mixed_dtypes_widen():
    index = torch.tensor([[0, 1]])
    half, long, double = (torch.ones(2, 3).to(t) for t in (torch.half, torch.long, torch.double))
    assert ops.subtraction(half[:1], long, index).dtype == torch.float32
    assert ops.subtraction(half[:1], double, index).dtype == torch.float64
    assert ops.interpolation(long, index, double[:1, :2]).dtype == torch.float32


@pytest.mark.parametrize("power", [0.0, 0.5, 1.0, 2.0, 9.0])
def test_interpolation_powers(power):
    _, args = example("interpolation")
    assert_close(ops.interpolation(*args, power), reference.interpolation(*args, power))


def test_interpolation_at_extreme_distances():
    features, inf = torch.tensor([[1.0], [3.0]]), float("inf")
    index = torch.tensor([[0, 1], [0, 1], [0, 1], [0, 1], [1, -1], [-1, -1]])
    distances = torch.tensor([[0, 1], [1e38, 1e38], [inf, 5], [inf, inf], [2, -1], [inf, 0]])
    for power in (1.0, 50.0):
        result = ops.interpolation(features, index, distances, power)
        assert_close(result[:, 0], torch.tensor([1.0, 2, 3, 0, 3, 0]))


def test_interpolation_from_points_stays_within_each_cloud():
    features, points, queries = torch.randn(22, 5), torch.rand(22, 3), torch.rand(12, 3)
    ptr, query_ptr = torch.tensor([0, 20, 22, 22]), torch.tensor([0, 6, 10, 12])
    expected = torch.zeros(12, 5)
    for rows, own, k in [(slice(0, 20), slice(0, 6), 3), (slice(20, 22), slice(6, 10), 2)]:
        gaps, index = (queries[own, None] - points[rows]).norm(dim=2).topk(k, largest=False)
        expected[own] = reference.interpolation(features[rows], index, gaps, 2)
    args = features, points, queries, 3, ptr, query_ptr, 2.0
    assert_close(ops.knn_interpolation(*args), expected)
    assert_close(sureops.knn_interpolation(*args), expected.numpy())


def test_padding_never_reads_or_spreads_nan():
    features = torch.tensor([[torch.nan], [1.0], [torch.nan]], requires_grad=True)
    index = torch.tensor([[1, -1]])
    assert ops.interpolation(features, index, torch.ones(1, 2)).tolist() == [[1]]
    grouped = ops.grouping(features, index)
    assert grouped.tolist() == [[[1], [0]]]
    grouped.backward(torch.tensor([[[2], [torch.nan]]]))
    assert features.grad.tolist() == [[0], [2], [0]]


@given(listed=st.integers(0, 60), k=st.integers(1, 12), dilation=st.integers(0, 5))
def test_dilation(listed, k, dilation):
    counts = torch.arange(listed + 1)
    index = torch.arange(listed).where(torch.arange(listed) < counts[:, None], -1)
    for count, row in enumerate(ops.dilate_neighbors(index, k, dilation).tolist()):
        enough = count > (k - 1) * (dilation + 1)
        step = dilation + 1 if enough or not count else ((count - 1) / (k - 1) - 1) + 1
        assert row == [int(step * s) if count else -1 for s in range(k)]


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_offset_to_ptr(dtype):
    ptr = ops.offset_to_ptr(torch.tensor([0, 4, 4, 9]).to(dtype), 9)
    assert_close(ptr, torch.tensor([0, 0, 4, 4, 9]))
    assert sureops.offset_to_ptr([2, 3]).tolist() == [0, 2, 3]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("c", [1, 6, 19])
def test_few_queries_of_a_large_table(case, dtype, c):
    check(case, dtype, n=400, m=7, k=3, c=c)


@pytest.mark.cpu_only
@pytest.mark.parametrize("hub", [0, 3000])
def test_a_large_gradient_is_summed_in_the_order_of_its_edges(hub):
    """The terms are streamed, unless a row has too many for a float32 sum."""
    index = torch.randint(-1, 900, (8000, 4))
    index[:hub, 0] = 7
    features, grad = torch.randn(900, 37, requires_grad=True), torch.randn(8000, 4, 37)
    expected = torch.zeros(901, 37, dtype=torch.float64)
    expected.index_add_(0, index.flatten() + 1, grad.flatten(0, 1).double())

    def gradient():
        return torch.autograd.grad(ops.grouping(features, index), features, grad)[0]

    torch.testing.assert_close(gradient(), expected[1:].float(), rtol=1e-4, atol=1e-4)
    assert_same_bits_for_any_threads(gradient)


@pytest.mark.cpu_only
def test_the_gradient_of_a_large_interpolation():
    index, distances = torch.randint(500, (30_000, 3)), torch.rand(30_000, 3) + 0.1
    features = torch.randn(500, 37)
    weight = distances**-2 / (distances**-2).sum(1, keepdim=True)
    torch.testing.assert_close(
        with_gradients(lambda x: ops.interpolation(x, index, distances, 2.0), features),
        with_gradients(lambda x: (x[index] * weight[..., None]).sum(1), features),
        rtol=1e-3,
        atol=1e-3,
    )
