"""Autograd, tracing and compiling."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import sureops.torch as ops
from tests.grouping.reference import CASES, converted, example, leaves, result_and_gradients

pytestmark = pytest.mark.any_isa
TINY = {"n": 4, "m": 3, "k": 2, "c": 3}
TWICE_DIFFERENTIABLE = ["grouping", "grouping with points", "subtraction", "interpolation"]


@pytest.mark.parametrize("case", CASES)
def test_derivatives_in_both_modes(case):
    name, args = example(case, **TINY)
    assert gradcheck(getattr(ops, name), leaves(name, args)[0], check_forward_ad=True)


@pytest.mark.parametrize("case", CASES)
def test_each_gradient_by_itself(case):
    name, args = example(case)
    _, *expected = result_and_gradients(getattr(ops, name), name, args, torch.ones_like)
    for i, gradient in enumerate(expected):
        args, inputs = leaves(name, args)
        for other in inputs:
            other.requires_grad_(other is inputs[i])
        getattr(ops, name)(*args).sum().backward()
        assert_close(inputs[i].grad, gradient)
        if case in TWICE_DIFFERENTIABLE:
            assert gradgradcheck(getattr(ops, name), args, check_fwd_over_rev=True, fast_mode=True)


def test_a_missing_second_derivative_is_an_error():
    args, inputs = leaves(*example("aggregation"))
    gradients = torch.autograd.grad(ops.aggregation(*args).sum(), inputs, create_graph=True)
    with pytest.raises(RuntimeError, match="aggregation has no second derivative"):
        gradients[0].sum().backward()


def test_distances_are_constants():
    _, (features, index, distances) = example("interpolation")
    assert not ops.interpolation(features, index, distances.requires_grad_()).requires_grad


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "sureops":
            self.calls.append((op, converted(args, torch.Tensor.detach)))
        return op(*args, **(kwargs or {}))


@pytest.mark.parametrize("case", CASES)
def test_opcheck(case):
    name, args = example(case, **TINY)
    with Recorder() as recorder:
        result_and_gradients(getattr(ops, name), name, converted(args, torch.Tensor.half))
    (forward, inputs), *backward = recorder.calls
    assert backward
    torch.library.opcheck(forward, leaves(name, inputs)[0])
    for op, inputs in backward:
        torch.library.opcheck(op, inputs, test_utils=("test_schema", "test_faketensor"))


def test_opcheck_of_indices():
    index = torch.tensor([[4, 2, 0, -1]], dtype=torch.int32)
    torch.library.opcheck(torch.ops.sureops._dilate_neighbors.default, ("f", index, 2, 1))
    torch.library.opcheck(torch.ops.sureops._offset_to_ptr.default, ("f", torch.ones(2), 1))


@pytest.mark.parametrize("case", CASES)
def test_compiled_scripted_and_under_autocast(case):
    name, args = example(case)
    function, args = getattr(ops, name), converted(args, torch.Tensor.float)
    expected = result_and_gradients(function, name, args)
    torch.compiler.reset()
    for twin in (
        torch.compile(function, backend="aot_eager", fullgraph=True),
        torch.jit.script(function),
        torch.autocast("cpu")(function),
    ):
        assert_close(result_and_gradients(twin, name, args), expected)


def test_interpolation_from_points_compiles_and_scripts():
    args = torch.randn(9, 2), torch.rand(9, 3), torch.rand(4, 3)
    function = ops.knn_interpolation
    expected = result_and_gradients(function, "interpolation", args)
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    for twin in (compiled, torch.jit.script(function)):
        assert_close(result_and_gradients(twin, "interpolation", args), expected)
