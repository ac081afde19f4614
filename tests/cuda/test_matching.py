"""Sizes that reach each path of the kernels for the matchings."""

import pytest
import torch

import sureops.torch as ops
from tests.cuda.support import assert_repeatable, assert_same_as_cpu, needs_kernels

pytestmark = needs_kernels


@pytest.mark.parametrize("width", [3, 4])
@pytest.mark.parametrize("loss", [ops.chamfer_distance, ops.earth_mover_distance])
def test_losses(loss, width):
    x, y = (torch.rand(2, n, width, dtype=torch.float64, requires_grad=True) for n in (40, 35))
    assert_same_as_cpu(loss, x, y, torch.tensor([40, 3]))
    assert_repeatable(loss, x, y)


@pytest.mark.parametrize(("n", "rounds"), [(50, 40), (260, 3), (260, 19)])
def test_an_auction_ends_as_on_the_cpu(n, rounds):
    x, y = torch.randint(9, (2, 1, n, 3)).float()
    assert_same_as_cpu(ops.auction_match, x, y, 0.05, rounds)
