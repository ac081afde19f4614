"""Every case under PyTorch's transforms, tracers and profiler, and with edits in place."""

import inspect
import warnings

import pytest
import torch
from torch.testing import assert_close

from tests.cases import SMALL
from tests.support import seeded
from tests.torch_cases import (
    backward,
    each_case,
    function_of,
    leaves,
    results_and_gradients,
    tensors,
    with_grad,
)

pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.filterwarnings("ignore:There is a performance drop"),
]


def of_some(case, arguments, names):
    """Return the call as a function of the arguments in `names`, and their values."""

    def call(*values):
        results = function_of(case)(**arguments | dict(zip(names, values, strict=True)))
        return tuple(leaves(results))

    return call, tuple(arguments[name] for name in names)


def of_tensors(case, arguments):
    return of_some(case, arguments, [name for name in arguments if leaves(arguments[name])])


def summed(case):
    """The call as a function of its differentiable arguments, with three sums as its result."""
    call, inputs = of_some(case, tensors(case, n=6, dtype=torch.float64), case.differentiable)

    def sums(*values):
        flat = torch.cat([x.flatten() for x in call(*values) if x.is_floating_point()])
        return torch.stack([flat[i::3].square().sum() for i in range(3)])

    return sums, inputs


def is_pure(case):
    return case.differentiable and not case.written


@each_case(is_pure)
def test_vectorised_jacobians(case):
    sums, inputs = summed(case)
    expected = torch.autograd.functional.jacobian(sums, inputs)
    assert_close(torch.autograd.functional.jacobian(sums, inputs, vectorize=True), expected)
    assert_close(torch.func.jacrev(sums, tuple(range(len(inputs))))(*inputs), expected)


@each_case(lambda case: is_pure(case) and case.twice_differentiable and not case.minor)
def test_vectorised_hessians(case):
    sums, (first, *others) = summed(case)

    def energy(x):
        return sums(x, *others).sum()

    expected = torch.autograd.functional.hessian(energy, first)
    assert_close(torch.autograd.functional.hessian(energy, first, vectorize=True), expected)
    assert_close(torch.func.hessian(energy)(first), expected)


@each_case()
def test_functionalize(case):
    call, inputs = of_tensors(case, tensors(case))
    fresh = of_tensors(case, tensors(case))[1]
    assert_close(seeded(torch.func.functionalize(call), *inputs), seeded(call, *fresh))
    assert_close(inputs, fresh)


@each_case(lambda case: not case.host_only)
def test_fx_records_one_step(case):
    names = [name for name, value in tensors(case).items() if leaves(value)]

    def model(given):
        return function_of(case)(**tensors(case) | {name: given[name] for name in names})

    traced = torch.fx.symbolic_trace(model)
    assert [node.target for node in traced.graph.nodes].count(function_of(case)) == 1
    actual = seeded(traced, tensors(case, seed=1))
    assert_close(actual, seeded(function_of(case), **tensors(case, seed=1)))


@each_case(lambda case: case.differentiable)
def test_results_can_be_edited_before_backward(case):
    gradients = []
    for in_place in (False, True):
        arguments = with_grad(case, tensors(case))
        results = leaves(function_of(case)(**arguments))
        edited = [result.mul_(2) if in_place else result * 2 for result in results]
        gradients.append(backward(edited, [arguments[name] for name in case.differentiable]))
    assert_close(*gradients)


@each_case(lambda case: not case.host_only)
def test_inference_tensors(case):
    expected = seeded(function_of(case), **tensors(case))
    with torch.inference_mode():
        assert_close(seeded(function_of(case), **tensors(case)), expected)
        made_inside = tensors(case)
    assert_close(seeded(function_of(case), **made_inside), expected)


@each_case(lambda case: case.traceable and not case.minor)
def test_the_profiler_names_each_call(case):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        actual = results_and_gradients(case, tensors(case))
    assert_close(actual, results_and_gradients(case, tensors(case)))
    assert f"sureops::{case.name}" in [event.name for event in profile.events()]


def sizes_of(case):
    """The call's integers, by name, with the defaults among them."""
    parameters = inspect.signature(function_of(case)).parameters
    arguments = {name: p.default for name, p in parameters.items()} | tensors(case)
    return {name: value for name, value in arguments.items() if type(value) is int}


@each_case(lambda case: sizes_of(case) and not (case.host_only or case.written))
def test_a_trace_follows_sizes(case):
    """Each integer is the size of an input, and a later call has other sizes."""
    names = [name for name, value in sizes_of(case).items() if 0 < value < 1000]
    tensor_names = [name for name, value in tensors(case).items() if leaves(value)]

    def model(rulers, *values):
        arguments = tensors(case) | dict(zip(tensor_names, values, strict=True))
        arguments |= {name: ruler.size(0) for name, ruler in zip(names, rulers[1:], strict=True)}
        return tuple(leaves(function_of(case)(**arguments)))

    def inputs(n, more):
        arguments = sizes_of(case) | tensors(case, n)
        grown = {"dim_size", "k", "rows", "top_k", "walk_length", "max_num_neighbors"}
        rulers = [torch.ones(arguments[name] + more * (name in grown)) for name in names]
        return [torch.ones(0), *rulers], *[arguments[name] for name in tensor_names]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", torch.jit.TracerWarning)
        traced = torch.jit.trace(model, inputs(SMALL, 0), check_trace=False)
    later = inputs(SMALL + 7, 2)
    assert_close(seeded(traced, *later), seeded(model, *later))
