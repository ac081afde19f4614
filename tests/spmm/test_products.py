"""The products against a reference, with their derivatives."""

import math

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import sureops.torch as ops
from tests.spmm import reference
from tests.spmm.reference import random_pattern
from tests.support import threads

REDUCTIONS = ("sum", "mean", "min", "max")
SHORT = (0, 3, 1, 0, 7, 2, 0)
# One row is just short enough to stay whole, and two are cut into pieces.
LONG = (2, 1024, 0, 1025, 2500, 1)


def whole_numbers(*shape, dtype=torch.float32):
    """Their sums are exact, and they often tie."""
    return torch.randint(-4, 5, shape).to(dtype)


def assert_like_reference(rowptr, col, value, mat):
    exact = torch.float64 if mat.is_floating_point() else mat.dtype
    wide = None if value is None else value.to(exact), mat.to(exact)
    for reduce in REDUCTIONS:
        expected, arg = reference.spmm(rowptr, col, *wide, reduce)
        assert_close(ops.spmm(rowptr, col, value, mat, reduce), expected.to(mat.dtype))
        if reduce in ("min", "max"):
            found = ops.spmm_winners(rowptr, col, value, mat, reduce)
            assert_close(found, (expected.to(mat.dtype), arg), rtol=0, atol=0)


# Every number of vectors in a tile, with and without a rest, on each instruction set.
@pytest.mark.parametrize("channels", [1, 3, 4, 8, 11, 16, 19, 24, 28, 37, 64, 75, 90, 110, 133])
def test_every_width(channels):
    rowptr, col = random_pattern(SHORT, 5)
    assert_like_reference(rowptr, col, whole_numbers(len(col)), whole_numbers(2, 5, channels))


@pytest.mark.parametrize(
    ("heads", "channels"), [(1, 20), (2, 5), (3, 1), (8, 16), (5, 21), (3, 40)]
)
def test_heads(heads, channels):
    rowptr, col = random_pattern(SHORT, 5)
    mat = whole_numbers(2, 5, heads, channels)
    assert_like_reference(rowptr, col, whole_numbers(len(col), heads), mat)
    a = whole_numbers(len(SHORT), heads, channels)
    assert_close(ops.sddmm(rowptr, col, a, mat[0]), reference.sddmm(rowptr, col, a, mat[0]))


@pytest.mark.parametrize(
    "dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int32, torch.int64]
)
def test_long_rows_in_every_dtype(dtype):
    rowptr, col = random_pattern(LONG, 900)
    mat = whole_numbers(2, 900, 3, 6, dtype=dtype)
    assert_like_reference(rowptr, col, whole_numbers(len(col), 3, dtype=dtype), mat)
    assert_like_reference(rowptr, col, None, mat.flatten(2))
    a, b = whole_numbers(len(LONG), 18, dtype=dtype), mat[0].flatten(1)
    expected = reference.sddmm(rowptr, col, a.double(), b.double())
    assert_close(ops.sddmm(rowptr, col, a, b), expected.to(dtype))


@pytest.mark.cpu_only
@pytest.mark.parametrize("reduce", ["mean", "max"])
def test_an_operand_past_the_cache_on_any_threads(reduce):
    rowptr, col = random_pattern((1100, *SHORT * 9), 3500)
    inputs = [torch.randn(len(col), 2).requires_grad_(), torch.randn(3500, 2, 40).requires_grad_()]
    expected = reference.spmm(rowptr, col, *inputs, reduce)[0]
    grad, runs = torch.randn_like(expected), []
    for count in (1, 3):
        with threads(count):
            out = ops.spmm(rowptr, col, *inputs, reduce)
            runs.append((out, *torch.autograd.grad(out, inputs, grad)))
    assert_close(*runs, rtol=0, atol=0)
    assert_close(runs[0], (expected, *torch.autograd.grad(expected, inputs, grad)))


@pytest.mark.cpu_only
def test_a_short_row_has_the_bits_of_the_serial_loop():
    rowptr, col = random_pattern([40], 9)
    value, mat, total = torch.randn(40), torch.randn(9, 33), torch.zeros(33)
    for weight, column in zip(value, col, strict=True):
        total += weight * mat[column]
    assert torch.equal(ops.spmm(rowptr, col, value, mat)[0], total)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize(("reduce", "sign"), [("max", 1), ("min", -1)])
@pytest.mark.parametrize("repeats", [1, 600])
def test_what_never_wins(dtype, reduce, sign, repeats):
    mat = sign * torch.tensor([[math.nan, math.nan, 1], [-3, -math.inf, math.inf]], dtype=dtype)
    rowptr, col = torch.tensor([0, 2 * repeats]), torch.tensor([0, 1] * repeats)
    out, arg = ops.spmm_winners(rowptr, col, None, mat.requires_grad_(), reduce)
    assert (sign * out).tolist() == [[-3, torch.finfo(dtype).min, math.inf]]
    assert arg.tolist() == [[1, len(col), 1]]
    assert torch.autograd.grad(out.sum(), mat)[0].tolist() == [[0, 0, 0], [1, 0, 1]]


def test_terms_tie_if_their_rounded_values_do():
    value, mat = torch.tensor([1, 1 + 2**-7]), torch.tensor([[1 + 2**-6], [1 + 2**-7]])
    pattern = torch.tensor([0, 2]), torch.tensor([0, 1])
    assert ops.spmm_winners(*pattern, value, mat)[1].item() == 1
    assert ops.spmm_winners(*pattern, value.bfloat16(), mat.bfloat16())[1].item() == 0


def leaf(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


@pytest.mark.any_isa
@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("heads", [None, (), (2,)], ids=["ones", "values", "heads"])
def test_derivatives(reduce, heads):
    rowptr, col = torch.tensor([0, 0, 3, 4, 6]), torch.tensor([2, 0, 3, 2, 0, 2])
    colptr, _, order = ops.csr_transpose(rowptr, col, 5)
    inputs = None if heads is None else leaf(6, *heads), leaf(2, 5, *heads or (), 2)
    kept = {"colptr": colptr, "order": order} if heads else {}

    def product(value, mat):
        return ops.spmm(rowptr, col, value, mat, reduce, **kept)

    is_linear = reduce in ("sum", "mean")
    assert gradcheck(product, inputs, fast_mode=True, check_forward_ad=is_linear)
    if is_linear:
        assert gradgradcheck(product, inputs, fast_mode=True, check_fwd_over_rev=True)


@pytest.mark.any_isa
@pytest.mark.parametrize("shape", [(3,), (2, 3)])
def test_derivatives_of_the_sampled_product(shape):
    rowptr, col = random_pattern(SHORT, 4)
    inputs = rowptr, col, leaf(len(SHORT), *shape), leaf(4, *shape)
    assert gradcheck(ops.sddmm, inputs, fast_mode=True, check_forward_ad=True)
    assert gradgradcheck(ops.sddmm, inputs, fast_mode=True)


@pytest.mark.any_isa
def test_a_maximum_traced_without_gradients_has_them():
    rowptr, col = random_pattern(SHORT, 4)
    traced = torch.jit.trace(lambda mat: ops.spmm(rowptr, col, None, mat, "max"), torch.ones(4, 3))
    mat = torch.randn(4, 3, requires_grad=True)
    results = traced(mat), ops.spmm(rowptr, col, None, mat, "max")
    assert_close(*[torch.autograd.grad(out.sum(), mat) for out in results])


@pytest.mark.any_isa
def test_values_may_be_wider_than_the_operand():
    rowptr, col = random_pattern(SHORT, 4)
    value, mat = whole_numbers(len(col)).requires_grad_(), whole_numbers(4, 3, dtype=torch.bfloat16)
    out = ops.spmm(rowptr, col, value, mat)
    assert_close(out, ops.spmm(rowptr, col, value.bfloat16(), mat))
    assert_close(torch.autograd.grad(out.sum(), value)[0], mat[col].float().sum(1))


@pytest.mark.any_isa
@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize(
    ("lengths", "shape"), [((), (3, 2)), ((0, 0), (0, 2)), ((1, 2), (3, 0)), ((1, 2), (0, 3, 2))]
)
def test_empty_input(reduce, lengths, shape):
    rowptr, col = random_pattern(lengths, 3)
    inputs = leaf(len(col)), leaf(*shape)
    out = ops.spmm(rowptr, col, *inputs, reduce)
    assert_close(out, torch.zeros(*shape[:-2], len(lengths), shape[-1], dtype=torch.float64))
    assert_close(torch.autograd.grad(out.sum(), inputs), [torch.zeros_like(x) for x in inputs])


# Spread columns are first renumbered; with many columns, a short row is sorted and not scanned.
@pytest.mark.any_isa
@pytest.mark.parametrize(("columns", "spread"), [(9, 1), (9, 2**56), (5000, 8)])
def test_sparse_times_sparse(columns, spread):
    a, b = random_pattern(SHORT, 5), random_pattern((1, columns, 0, 1, 4), columns, seed=1)
    a[1][3] = 0  # A row of the product with a single entry.
    values = leaf(len(a[1])), leaf(len(b[1]))
    rowptr, col, value = ops.spspmm(*a, values[0], b[0], b[1] * spread, values[1])

    def dense(first, second):
        return reference.to_dense(*a, first, 5) @ reference.to_dense(*b, second, columns)

    terms = dense(*map(torch.ones_like, values))
    positions = terms.nonzero(as_tuple=True)
    assert_close((reference.rows_of(rowptr), col), (positions[0], positions[1] * spread))
    expected, grad = dense(*values)[positions], torch.randn_like(value)
    assert_close(value, expected)
    assert_close(*[torch.autograd.grad(x, values, grad) for x in (value, expected)])
    assert_close(ops.spspmm(*a, None, *b, None)[2], terms[positions].float())
