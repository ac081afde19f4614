"""Makes the calls of tests/cases.py with tensors."""

import pytest
import torch
from torch.utils._pytree import tree_leaves

import sureops.torch as ops
from tests.cases import SMALL, all_cases, map_arrays
from tests.support import seeded


def each_case(wanted=lambda case: True):
    return pytest.mark.parametrize("case", list(filter(wanted, all_cases())), ids=str)


def function_of(case):
    return getattr(ops, case.name)


def map_tensors(change, value):
    return map_arrays(change, value, torch.Tensor)


def leaves(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def tensors(case, n=SMALL, seed=0, dtype=torch.float32, index_dtype=torch.int64):
    """The arguments by name."""

    def convert(array):
        return torch.tensor(array, dtype=dtype if array.dtype.kind == "f" else index_dtype)

    return map_arrays(convert, case.arrays(n, seed)) | case.torch_options


def with_grad(case, arguments):
    for name in case.differentiable:
        arguments[name].requires_grad_()
    return arguments


def backward(results, inputs, **options):
    """The gradients of a fixed, uneven sum of the results, or None where there is none."""
    outputs = [result for result in leaves(results) if result.requires_grad]
    if not outputs:
        return [None] * len(inputs)
    seeds = [(torch.arange(x.numel()) * 7 % 11 - 5).view(x.shape).to(x) / 4 for x in outputs]
    for seed in seeds:
        seed.requires_grad_(options.get("create_graph", False))
    return list(torch.autograd.grad(outputs, inputs, seeds, allow_unused=True, **options))


def results_and_gradients(case, arguments, function=None):
    """`function` stands in for the case's own."""
    results = seeded(function or function_of(case), **with_grad(case, arguments))
    return results, backward(results, [arguments[name] for name in case.differentiable])


def differentiate_fully(case, arguments):
    """Make the call, and every backward pass that it has."""
    inputs = [with_grad(case, arguments)[name] for name in case.differentiable]
    results = function_of(case)(**arguments)
    gradients = backward(results, inputs, create_graph=case.twice_differentiable)
    # To every leaf: some operators only give the derivative by the incoming gradient.
    sums = [gradient.sum() for gradient in leaves(gradients) if gradient.requires_grad]
    if sums:
        torch.autograd.backward(sums)
