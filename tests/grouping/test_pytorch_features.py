"""Derivatives against finite differences."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import sureops.torch as ops
from tests.grouping.reference import CASES, example, leaves, result_and_gradients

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
