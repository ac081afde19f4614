"""RoIAlign by maximum."""

from math import inf, nan

import pytest
import torch
from torch.testing import assert_close

import sureops.torch as ops
from sureops._ops.regions import operators
from tests.regions import reference
from tests.regions.reference import random_rois
from tests.support import result_and_gradients


def compare(input, *args):
    actual = result_and_gradients(lambda x: ops.roi_align_max(x, *args), input)
    assert_close(actual, result_and_gradients(lambda x: reference.roi_align_max(x, *args), input))


@pytest.mark.parametrize("ratio", [0, 2, 11])
@pytest.mark.parametrize("aligned", [False, True])
def test_values_and_gradients(ratio, aligned):
    # One RoI transposes rows as it goes, and many share a window. Samples beyond the map often win.
    for count, channels, bins in [(1, 19, (2, 3)), (12, 3, (3, 2)), (1, 1, (9, 40))]:
        input = torch.randn(2, channels, 12, 37).double() - 1
        compare(input, random_rois(count, 2, 24, 74), bins, 0.5, ratio, aligned)


def test_boxes_far_larger_than_the_map():
    rois = torch.tensor([[0, -70, -50, 90, 60], [0, 2, 1, 80, 60], [0, -90, -90, -40, 3]]).double()
    compare(torch.randn(1, 4, 6, 7).double() - 1.5, rois, (2, 3))
    out = ops.roi_align_max(-torch.ones(1, 1, 4, 4), torch.tensor([[0, -1e30, -1e9, 1e30, 1e9]]), 2)
    assert out.tolist() == [[[[0, 0], [0, 0]]]]


def test_gradcheck():
    input, rois = torch.randn(1, 2, 5, 6).double().requires_grad_(), random_rois(3, 1, 5, 6)
    assert torch.autograd.gradcheck(
        lambda x: ops.roi_align_max(x, rois, 2), input, fast_mode=True, nondet_tol=1e-12
    )


def test_the_first_of_equal_samples_wins_and_nan_never():
    input = torch.tensor([[2.0, 2, 2, 2], [nan, nan, 1, 1], [-inf] * 4]).view(1, 3, 1, 4)
    rois = torch.tensor([[0.0, 0, 0, 4, 1], [0, 3, 0, 1, 1], [0, -40, 0, 0, 1]])
    out, y, x = operators.roi_align_max("", input, rois, [1, 1], 1.0, 0, True)
    assert out.flatten(1).tolist() == [[2, 1, torch.finfo().min], [0, 0, 0], [2, 0, 0]]
    assert y.flatten(1).tolist() == [[0, 0, -1], [-1, -1, -1], [0, 0, 0]]
    assert x.flatten(1).tolist() == [[0, 2, -1], [-1, -1, -1], [-1, -40, -40]]


def test_a_winner_at_minus_one_has_a_gradient():
    input = torch.ones(1, 1, 2, 2, requires_grad=True)
    ops.roi_align_max(input, torch.tensor([[0.0, -1, -1, 0, 0]]), 1, aligned=True).backward()
    assert input.grad.flatten().tolist() == [1, 0, 0, 0]
