"""The cases reach every operator, and what each says of itself is true."""

import pytest
import torch
from numpy.testing import assert_equal

from sureops import _C
from tests.cases import all_cases, map_arrays
from tests.support import refused
from tests.torch_cases import (
    backward,
    differentiate_fully,
    each_case,
    function_of,
    leaves,
    map_tensors,
    tensors,
    with_grad,
)

pytestmark = pytest.mark.any_isa


def test_every_c_operator_is_reached():
    before = _C.call_counts()
    for case in all_cases():
        differentiate_fully(case, tensors(case))
    after = _C.call_counts()
    missed = [name for name in _C.OPERATORS if after[name] == before[name]]
    assert not missed, "no case of a tests/FAMILY/cases.py reaches these"


def test_no_two_cases_share_a_name():
    assert len(set(map(str, all_cases()))) == len(all_cases())


@each_case()
def test_numpy_agrees(case):
    arrays = case.call_numpy(case.arrays())
    expected = map_tensors(torch.Tensor.numpy, function_of(case)(**tensors(case)))
    if case.random:  # The two forms have different generators.
        assert_equal(case.call_numpy(case.arrays()), arrays)
    else:
        assert_equal(arrays, expected)
    kinds = [map_arrays(lambda x: (x.dtype, x.shape), results) for results in (arrays, expected)]
    assert kinds[0] == kinds[1]


@each_case()
def test_only_a_random_call_depends_on_the_seed(case):
    def outcome(seed):
        torch.manual_seed(seed)
        return str(map_tensors(torch.Tensor.tolist, function_of(case)(**tensors(case))))

    assert outcome(1) == outcome(1)
    assert (outcome(1) != outcome(2)) == case.random


@each_case()
def test_only_written_arguments_change(case):
    arguments, before = tensors(case), tensors(case)
    function_of(case)(**arguments)
    changed = {
        name
        for name in arguments
        if not all(map(torch.equal, leaves(arguments[name]), leaves(before[name])))
    }
    assert changed == set(case.written)


@each_case()
def test_only_differentiable_arguments_get_gradients(case):
    arguments = tensors(case)
    floats = {
        name: value.requires_grad_()
        for name, value in arguments.items()
        if torch.is_tensor(value) and value.is_floating_point() and name not in case.written
    }
    results = function_of(case)(**arguments)
    gradients = zip(floats, backward(results, list(floats.values())), strict=True)
    assert {name for name, grad in gradients if grad is not None} == set(case.differentiable)
    assert any(result.requires_grad for result in leaves(results)) == bool(case.differentiable)


@each_case(lambda case: case.differentiable and not case.twice_differentiable)
def test_a_missing_second_derivative_is_an_error(case):
    arguments = with_grad(case, tensors(case))
    inputs = [arguments[name] for name in case.differentiable]
    gradients = backward(function_of(case)(**arguments), inputs, create_graph=True)
    with pytest.raises(RuntimeError, match=f"{case.name} has no second derivative"):
        # To every leaf: a linear operator's gradient depends only on the incoming one.
        torch.autograd.backward([gradient.sum() for gradient in gradients])


@each_case(lambda case: case.indices or case.boundaries)
def test_a_bad_index_or_boundary_is_refused_by_name(case):
    wrong = [-2] if case.dynamic_shape else [-2, 2**40]  # A large index may just give the size.
    mistakes = [(name, value) for name in case.indices for value in wrong]
    for name, value in mistakes + [(name, -2) for name in case.boundaries]:
        arrays = case.arrays()
        arrays[name].flat[1] = value
        with refused(name):
            case.call_numpy(arrays)
        with refused(name):
            function_of(case)(**map_arrays(torch.from_numpy, arrays))
