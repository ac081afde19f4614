"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def shift():
    xpos, ypos = (torch.randn(8, requires_grad=True) for _ in range(2))
    return ops.shift(torch.randn(2, 8, 40, 25, requires_grad=True), xpos, ypos)


BUDGETS = [Budget("shift", shift, (1, 0, 1), (2, 0, 4))]
