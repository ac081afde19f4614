"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def leaf(*shape):
    return torch.randn(shape, requires_grad=True)


def upsample():
    return ops.upfirdn2d(leaf(2, 3, 8, 8), torch.rand(4, 4), up=2, pad=(2, 1))


def activate():
    return ops.fused_leaky_relu(leaf(2, 3, 16, 16), leaf(3))


BUDGETS = [
    Budget("upfirdn2d", upsample, (1, 0, 1), (1, 0, 1)),
    Budget("fused_leaky_relu", activate, (1, 0, 1), (2, 0, 3)),
]

WIDE_LOADS = [r"filters::.*by_planes<(4, float|8,|2, double)"]
