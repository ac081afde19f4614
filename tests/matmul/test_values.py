"""Both products and their derivatives, against a loop of PyTorch's."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import sureops.torch as ops
from tests.support import (
    FLOATS,
    LAYOUTS,
    assert_same_bits_for_any_threads,
    refused,
    result_and_gradients,
)


def by_segments(inputs, ptr, other, bias):
    parts = zip(inputs.split(ptr.diff().tolist()), other, bias, strict=True)
    return torch.cat([rows @ matrix + row for rows, matrix, row in parts])


def whole(*shape, dtype=torch.float64):
    """Small whole numbers, whose sums of products are exact in any order."""
    return torch.randint(-2, 3, shape).to(dtype)


def offsets(sizes):
    return torch.tensor([0, *sizes]).cumsum(0)


# Partial micro-kernels; several blocks down, across and along the sum; split sums; empty axes.
SHAPES = [
    ([1], 1, 1),
    ([0, 7, 0, 13, 2, 0], 5, 3),
    pytest.param([30, 3], 32, 128, marks=pytest.mark.cpu_only),
    pytest.param([400, 9], 140, 19, marks=pytest.mark.cpu_only),
    pytest.param([8], 300, 270, marks=pytest.mark.cpu_only),
    pytest.param([4200, 5], 7, 16, marks=pytest.mark.cpu_only),
    pytest.param([3], 4100, 5, marks=pytest.mark.cpu_only),
    ([0, 0], 4, 3),
    ([3, 2], 0, 4),
    ([3, 2], 4, 0),
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("sizes", "depth", "width"), SHAPES)
def test_segment_matmul(sizes, depth, width, layout):
    ptr, count = offsets(sizes), len(sizes)
    floats = whole(sum(sizes), depth), whole(count, depth, width), whole(count, width)
    expected = result_and_gradients(lambda x, *layer: by_segments(x, ptr, *layer), *floats)
    for dtype in FLOATS if layout != "sliced" else FLOATS[:1]:
        given = [LAYOUTS[layout](tensor.to(dtype)) for tensor in floats]
        actual = result_and_gradients(lambda x, *layer: ops.segment_matmul(x, ptr, *layer), *given)
        assert_close(actual, [tensor.to(dtype) for tensor in expected], rtol=0, atol=0)


@pytest.mark.any_isa
def test_a_mix_of_dtypes_rounds_once():
    inputs, other = torch.randn(9, 40).bfloat16(), torch.randn(2, 40, 5)
    call = lambda x, weight: ops.segment_matmul(x, [0, 4, 9], weight)  # noqa: E731
    out, _, grad_other = result_and_gradients(call, inputs, other)
    expected = result_and_gradients(call, inputs.float(), other)
    assert torch.equal(out, expected[0].bfloat16())
    assert_close(grad_other, expected[2], rtol=0.01, atol=1e-3)


def split(tensors):
    count = len(tensors) // 3
    return [list(tensors[i * count : (i + 1) * count]) for i in range(3)]


def operands(shapes, make=whole):
    return [
        *(make(m, k) for m, k, _ in shapes),
        *(make(n, k).t() for _, k, n in shapes),
        *(make(n) for _, _, n in shapes),
    ]


@pytest.mark.parametrize(
    "shapes",
    [[(5, 16, 48), (6, 9, 42), (0, 3, 2), (3, 0, 4), (2, 5, 0)], [(70, 33, 16), (1, 200, 16)]],
)
def test_grouped_matmul(shapes):
    def joined(function):
        return lambda *tensors: torch.cat([out.flatten() for out in function(*split(tensors))])

    def by_groups(inputs, others, biases):
        return list(map(torch.addmm, biases, inputs, others))

    tensors = operands(shapes)
    assert_close(ops.grouped_matmul(*split(tensors)), by_groups(*split(tensors)))
    expected = result_and_gradients(joined(by_groups), *tensors)
    assert_close(result_and_gradients(joined(ops.grouped_matmul), *tensors), expected)


@pytest.mark.any_isa
@pytest.mark.cpu_only
def test_derivatives_of_every_kind():
    def leaf(*shape):
        return torch.randn(shape, dtype=torch.float64, requires_grad=True)

    for function, tensors in [
        (
            lambda x, *layer: ops.segment_matmul(x, [0, 2, 2, 3], *layer),
            [leaf(3, 2), leaf(3, 2, 2), leaf(3, 2)],
        ),
        (
            lambda *floats: tuple(ops.grouped_matmul(*split(floats))),
            operands([(2, 3, 1), (1, 2, 2)], leaf),
        ),
    ]:
        assert gradcheck(function, tensors, check_forward_ad=True)
        assert gradgradcheck(function, tensors, check_fwd_over_rev=True)


@pytest.mark.any_isa
@pytest.mark.parametrize("width", [4, 5])
def test_grouped_results_are_independent(width):
    """They may be edited in place, and the operands of an unused one get no gradient."""
    tensors = [x.requires_grad_() for x in operands([(3, 2, 4), (2, 3, width), (1, 1, 4)])]
    first, second, _ = (out.relu_() for out in ops.grouped_matmul(*split(tensors)))
    (first.sum() + second.sum()).backward()
    assert [x.grad is None for x in tensors] == [False, False, True] * 3
    assert_close(tensors[6].grad, (first > 0).sum(0).double())


@pytest.mark.any_isa
def test_grouped_matmul_under_transforms():
    def total(x, other):
        return ops.grouped_matmul([x, x], [other, 2 * other])[1].sum()

    x, other = whole(3, 2), whole(2, 4)
    expected = 2 * other.sum(1).expand(3, 2)
    assert_close(torch.func.grad(total)(x, other), expected)
    compiled = torch.compile(total, backend="eager", fullgraph=True, dynamic=True)
    assert_close(result_and_gradients(compiled, x, other), result_and_gradients(total, x, other))
    assert ops.grouped_matmul([], []) == []


@pytest.mark.any_isa
@pytest.mark.cpu_only
def test_threads_change_no_bits():
    floats = torch.randn(7000, 20), torch.randn(2, 20, 24), torch.randn(2, 24)
    assert_same_bits_for_any_threads(
        lambda: result_and_gradients(
            lambda x, *layer: ops.segment_matmul(x, [0, 6500, 7000], *layer), *floats
        )
    )


X, W = torch.ones(4, 3), torch.ones(2, 3, 5)


@pytest.mark.any_isa
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((X, [0, 5, 4], W), ["ptr[2] is 4", "after 5"]),
        ((X, [0, 2, 3], W), ["ptr runs from 0 to 3", "inputs has 4 rows"]),
        ((X, [1, 2, 4], W), ["ptr runs from 1 to 4"]),
        ((X, torch.zeros(0).long(), W), ["ptr is empty"]),
        ((X, [0, 4], W), ["other", "(2, 3, 5)", "(1, 3, columns)"]),
        ((X, [0, 2, 4], W.double()), ["other", "float64"]),
        ((X, [0, 2, 4], W, torch.ones(5)), ["bias", "(2, 5)"]),
        (([X, X], [W[0]]), ["others has 1 matrices", "inputs has 2"]),
        (([], [W[0]]), ["inputs is empty"]),
        (([X], [W[0]], [X[0], X[0]]), ["biases has 2 vectors"]),
        (([X, W], [W[0], W[0]]), ["inputs[1]", "2-D"]),
        (([X, X], [W[0], X]), ["others[1]", "(4, 3)", "must be 3"]),
        (([X, X], [W[0], W[0].double()]), ["others[1]", "float64"]),
        (([X], [W[0]], [X[0]]), ["biases[0]", "must be 5"]),
    ],
)
def test_refusals(arguments, words):
    name = "grouped_matmul" if isinstance(arguments[0], list) else "segment_matmul"
    with refused(name, *words):
        getattr(ops, name)(*arguments)
