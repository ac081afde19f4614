"""The sort and the arithmetic on picked rows, against PyTorch's."""

import operator

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import sureops.torch as ops
from tests.support import FLOATS, INTEGERS, LAYOUTS, refused, threads

OPERATIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
}


def assert_sorts(keys, max_value=None):
    assert_close(ops.index_sort(keys, max_value), tuple(keys.sort(stable=True)))


@pytest.mark.any_isa
@pytest.mark.parametrize("dtype", INTEGERS)
def test_sort_of_each_dtype(dtype):
    limits = torch.iinfo(dtype)
    for count in (0, 1, 2, 24, 25, 700):
        keys = torch.randint(limits.min, limits.max, (count,)).to(dtype)
        keys[count // 3 :: 7], keys[count // 2 :: 9] = limits.max, limits.min
        assert_sorts(LAYOUTS["sliced"](keys))
        assert_sorts(keys.clamp(0, 99), 99)
        assert_sorts(keys.sort().values)


# One digit; buckets of one and several digits; two rounds.
@pytest.mark.any_isa
@pytest.mark.cpu_only
@pytest.mark.parametrize("bound", [2, 300, 5000, 2**31 - 1, 2**46, 2**47, 2**62])
def test_sort_with_buckets(bound):
    keys = torch.randint(bound, (70_000,))
    keys[::3] = keys[1::3].repeat(2)[: len(keys[::3])]
    for count in (1, 3):
        with threads(count):
            assert_sorts(keys - bound // 2)
    crowded = keys.where(torch.arange(70_000) % 999 == 0, keys % 50)
    assert_sorts(crowded.int() if bound < 2**31 else crowded)


@pytest.mark.parametrize("op", OPERATIONS)
@pytest.mark.parametrize("dtype", [*FLOATS, torch.int32, torch.int64])
def test_sampled_op(op, dtype):
    if op == "div" and not dtype.is_floating_point:
        with refused("left", str(dtype)[6:]):
            ops.sampled_op(*torch.ones(2, 1, 1, dtype=dtype), op=op)
        return
    scale = 5 if dtype.is_floating_point else torch.iinfo(dtype).max / 8  # Products wrap.
    for width, layout in [
        (1, "contiguous"),
        (3, "transposed"),
        (35, "contiguous"),
        (19, "sliced"),
        (4100, "contiguous"),
    ]:
        left, right = (LAYOUTS[layout]((scale * torch.randn(n, width)).to(dtype)) for n in (4, 3))
        row, col = torch.tensor([3, 0, 3]), torch.tensor([2, 2, 0, 1]).int()
        for i, j in [(row, col[:3]), (row, None), (None, col), (row[:0], col[:0])]:
            expected = OPERATIONS[op](
                left if i is None else left[i], right if j is None else right[j]
            )
            assert_close(ops.sampled_op(left, right, i, j, op), expected, rtol=0, atol=0)


@pytest.mark.any_isa
@pytest.mark.cpu_only
@pytest.mark.parametrize("op", OPERATIONS)
def test_derivatives_of_sampled_op(op):
    index, tensors = torch.tensor([2, 0, 2]), [torch.rand(3, 2).double() + 1 for _ in range(2)]
    tensors = [tensor.requires_grad_() for tensor in tensors]
    for i, j in [(index, None), (None, index)]:
        call = lambda left, right: ops.sampled_op(left, right, i, j, op)  # noqa: B023, E731
        assert gradcheck(call, tensors, check_forward_ad=True)
        assert gradgradcheck(call, tensors)


@pytest.mark.any_isa
def test_an_unused_divisor_of_zero_has_no_gradient():
    right = torch.tensor([[0.0], [2.0]], requires_grad=True)
    ops.sampled_op(torch.ones(1, 1), right, None, torch.tensor([1]), "div").backward(
        torch.ones(1, 1)
    )
    assert right.grad.tolist() == [[0], [-0.25]]


@pytest.mark.any_isa
def test_refusals():
    rows, index = torch.ones(3, 2), torch.tensor([0, 3])
    with refused("index_sort", "inputs[1] is 3", "max_value is 2"):
        ops.index_sort(index, 2)
    with refused("inputs", "1-D"):
        ops.index_sort(index[None])
    with refused("inputs", "float32"):
        ops.index_sort(rows[0])
    with refused("sampled_op", "left_index[1] is 3", "left has 3 rows"):
        ops.sampled_op(rows, rows[:2], index)
    with refused("right_index[0] is 0", "right has 0 rows"):
        ops.sampled_op(rows[:2], rows[:0], None, index)
    with refused("right gives 3 rows", "left_index gives 2"):
        ops.sampled_op(rows, rows, index)
    with refused("right", "(2, 3)", "columns"):
        ops.sampled_op(rows, rows.t())
    with refused("right", "float64"):
        ops.sampled_op(rows, rows.double())
    with refused("op", "pow"):
        ops.sampled_op(rows, rows, op="pow")
