"""The three operators and their gradients, against the definition."""

import pytest
import torch
from torch.autograd import gradcheck
from torch.testing import assert_close

import sureops.torch as ops
from tests.spline import reference
from tests.support import assert_same_bits_for_any_threads, result_and_gradients

PRECISIONS = [(torch.float64, 1e-11), (torch.float32, 2e-5)]


def assert_matches(function, definition, *floats):
    """Results and gradients, relative to the largest element of each."""
    expected = result_and_gradients(definition, *floats)
    for dtype, tolerance in PRECISIONS:
        actual = result_and_gradients(function, *[tensor.to(dtype) for tensor in floats])
        for ours, theirs in zip(actual, expected, strict=True):
            scale = float(theirs.abs().max()) if theirs.numel() else 0
            assert_close(ours.double(), theirs, rtol=0, atol=tolerance * (1 + scale))


def coordinates(edges, axes):
    """They are exact in float32, also when scaled, and include both ends and the knots."""
    return torch.randint(257, (edges, axes)).double() / 256


def normal(*shape):
    return torch.randn(shape).double()


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize(
    ("sizes", "is_open"),
    [
        ([5], [1]),
        ([4], [0]),
        ([3, 7], [1, 0]),
        ([1, 2, 6], [0, 0, 1]),
        ([4, 3, 4, 5], [1, 0, 1, 1]),
    ],
)
def test_basis(sizes, is_open, degree):
    spline = torch.tensor(sizes), torch.tensor(is_open, dtype=torch.uint8), degree
    pseudo = coordinates(60, len(sizes))
    pseudo[0], pseudo[1] = 0, 1
    assert_matches(
        lambda u: ops.spline_basis(u, *spline)[0],
        lambda u: reference.spline_basis(u, *spline)[0],
        pseudo,
    )
    for dtype, _ in PRECISIONS:
        basis, index = ops.spline_basis(pseudo.to(dtype), *spline)
        assert torch.equal(index, reference.spline_basis(pseudo, *spline)[1])
        assert (basis >= 0).all()
        assert_close(basis.sum(1), basis.new_ones(60))


def test_a_spline_without_axes_has_one_control_point():
    none = torch.zeros(0, dtype=torch.long)
    basis, index = ops.spline_basis(torch.zeros(2, 0), none, none, 2)
    assert (basis.tolist(), index.tolist()) == ([[1], [1]], [[0], [0]])


@pytest.mark.any_isa
def test_axes_may_be_lists_or_of_any_integer_type():
    pseudo = torch.rand(9, 2)
    expected = ops.spline_basis(pseudo, [4, 5], [True, False])
    for dtype in (torch.bool, torch.uint8, torch.int16, torch.int64):
        is_open = torch.tensor([256 if dtype == torch.int16 else 1, 0]).to(dtype)
        assert_close(ops.spline_basis(pseudo, torch.tensor([4, 5]).int(), is_open), expected)


# Edges, support, matrices, in, out: narrow either way; one and many tiles and batches, packed and
# in place, several panels, matrices without terms, and blocks of the weight's gradient.
SHAPES = [
    (1, 1, 1, 1, 1),
    (70, 4, 9, 3, 5),
    (300, 3, 2, 1, 35),
    (30, 2, 4, 35, 2),
    pytest.param(50, 3, 300, 16, 32, marks=pytest.mark.cpu_only),
    pytest.param(700, 4, 2, 17, 128, marks=pytest.mark.cpu_only),
    pytest.param(40, 2, 3, 70, 300, marks=pytest.mark.cpu_only),
    pytest.param(1300, 2, 40, 20, 16, marks=pytest.mark.cpu_only),
    (0, 4, 5, 3, 2),
    (6, 0, 5, 3, 2),
    (6, 2, 5, 0, 2),
    (6, 2, 5, 3, 0),
]


@pytest.mark.parametrize(("edges", "support", "matrices", "inputs", "outputs"), SHAPES)
def test_weighting(edges, support, matrices, inputs, outputs):
    index = torch.randint(matrices, (edges, support))
    assert_matches(
        lambda *floats: ops.spline_weighting(*floats, index),
        lambda *floats: reference.spline_weighting(*floats, index),
        normal(edges, inputs),
        normal(matrices, inputs, outputs),
        normal(edges, support),
    )


def convolution(function, graph, spline, norm, names):
    def call(x, pseudo, weight, *rest):
        root = dict(zip(names, rest, strict=True))
        return function(x, graph, pseudo, weight, *spline, norm=norm, **root)

    return call


@pytest.mark.parametrize(
    ("nodes", "edges", "inputs", "outputs", "degree", "norm", "names"),
    [
        (9, 30, 2, 3, 1, True, ["root_weight", "bias"]),
        (40, 25, 16, 32, 2, True, ["root_weight"]),
        pytest.param(200, 900, 19, 21, 1, False, ["bias"], marks=pytest.mark.cpu_only),
        (9, 700, 1, 20, 1, True, ["root_weight"]),
        pytest.param(1, 1500, 18, 17, 1, True, [], marks=pytest.mark.cpu_only),
        (7, 0, 3, 4, 3, True, ["root_weight", "bias"]),
        (7, 12, 0, 4, 1, True, ["root_weight", "bias"]),
        (0, 0, 3, 4, 1, False, ["root_weight", "bias"]),
    ],
)
def test_convolution(nodes, edges, inputs, outputs, degree, norm, names):
    graph = torch.randint(max(nodes, 1), (2, edges))
    settings = graph, (torch.tensor([3, 2]), torch.tensor([1, 0]), degree), norm, names
    root = {"root_weight": normal(inputs, outputs), "bias": normal(outputs)}
    assert_matches(
        convolution(ops.spline_conv, *settings),
        convolution(reference.spline_conv, *settings),
        normal(nodes, inputs),
        coordinates(edges, 2),
        normal(6, inputs, outputs),
        *[root[name] for name in names],
    )


@pytest.mark.any_isa
@pytest.mark.cpu_only
@pytest.mark.parametrize("degree", [1, 2, 3])
def test_gradients_of_vectors_numerically(degree):
    graph, spline = torch.randint(4, (2, 7)), ([5], [True], degree)
    floats = normal(4), 0.01 + 0.98 * torch.rand(7).double(), normal(6, 1, 2), normal(1, 2)
    call = convolution(ops.spline_conv, graph, spline, True, ["root_weight"])
    assert gradcheck(call, [tensor.requires_grad_() for tensor in floats])


@pytest.mark.any_isa
@pytest.mark.parametrize("width", [3, 18])
@pytest.mark.parametrize("wanted", range(5))
def test_one_gradient_alone_is_the_same(wanted, width):
    settings = torch.randint(9, (2, 30)), ([3, 3], [1, 0], 2), True, ["root_weight", "bias"]
    call = convolution(ops.spline_conv, *settings)
    floats = [
        normal(9, width),
        coordinates(30, 2),
        normal(9, width, 9),
        normal(width, 9),
        normal(9),
    ]
    alone = result_and_gradients(
        lambda leaf: call(*floats[:wanted], leaf, *floats[wanted + 1 :]), floats[wanted]
    )
    assert_close(alone[1], result_and_gradients(call, *floats)[1 + wanted])


def test_an_infinite_gradient_stays_in_its_edge():
    basis = torch.ones(2, 1, requires_grad=True)
    out = ops.spline_weighting(
        torch.ones(2, 3), torch.ones(1, 3, 2), basis, torch.zeros(2, 1).long()
    )
    out.backward(torch.tensor([[1, torch.inf], [1, 1]]))
    assert basis.grad.tolist() == [[torch.inf], [6]]


@pytest.mark.any_isa
@pytest.mark.cpu_only
@pytest.mark.parametrize(("size", "width"), [(2, 24), (7, 24), (5, 1)])
def test_threads_change_no_bits(size, width):
    settings = torch.randint(900, (2, 6000)), ([size] * 2, [1, 1], 1), True, ["root_weight", "bias"]
    shapes = (900, width), (6000, 2), (size**2, width, 40), (width, 40), (40,)
    call, floats = convolution(ops.spline_conv, *settings), [torch.rand(shape) for shape in shapes]
    assert_same_bits_for_any_threads(lambda: result_and_gradients(call, *floats))
