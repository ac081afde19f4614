"""gather against PyTorch's."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import sureops
import sureops.torch as ops
from tests.support import FLOATS, INTEGERS, LAYOUTS


@given(st.data())
def test_gather(data):
    shape = data.draw(st.lists(st.integers(1, 4), min_size=1, max_size=4))
    dim = data.draw(st.integers(-len(shape), len(shape) - 1))
    sizes = [data.draw(st.integers(0, size)) for size in shape]
    sizes[dim] = data.draw(st.integers(0, 6))
    dtype = data.draw(st.sampled_from([*FLOATS, *INTEGERS, torch.bool, torch.complex128]))
    layout = data.draw(st.sampled_from(list(LAYOUTS.values())))
    values, index = torch.randint(9, shape).to(dtype), torch.randint(shape[dim], sizes)
    values.requires_grad_(dtype.is_floating_point)
    ours, theirs = ops.gather(layout(values), dim, layout(index.int())), values.gather(dim, index)
    assert torch.equal(ours, theirs)
    if dtype.is_floating_point:
        assert torch.equal(*(torch.autograd.grad(x.sum(), values)[0] for x in (ours, theirs)))


@pytest.mark.parametrize("shape", [(1000, 21), (3, 4096), (3, 4097), (2, 5, 7)])
def test_gradient_of_one_element_from_each_row(shape):
    values, index = torch.randn(shape).requires_grad_(), torch.randint(shape[-1], (*shape[:-1], 1))
    seed = torch.randn(index.shape)
    results = ops.gather(values, -1, index), values.gather(-1, index)
    assert torch.equal(*(torch.autograd.grad(x, values, seed)[0] for x in results))


def test_gather_derivatives():
    values, index = torch.randn(3, 4).double().requires_grad_(), torch.randint(4, (2, 6))
    assert torch.autograd.gradcheck(ops.gather, (values, 1, index), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(ops.gather, (values, 1, index))
    assert torch.equal(ops.gather(torch.tensor(3.0), 0, torch.tensor(0)), torch.tensor(3.0))


def test_numpy():
    values, index = torch.rand(50), torch.randint(3, (50,))
    found = sureops.gather(values.numpy(), 0, index.numpy())
    np.testing.assert_array_equal(found, ops.gather(values, 0, index))
