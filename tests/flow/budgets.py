"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def image():
    return torch.randn(2, 2, 8, 16, requires_grad=True)


BUDGETS = [
    Budget("correlation", lambda: ops.correlation(image(), image(), 1, 9), (1, 0, 1), (1, 0, 2)),
    Budget("warp", lambda: ops.warp(image(), image()), (1, 0, 1), (2, 0, 2)),
    Budget("channel_norm", lambda: ops.channel_norm(image()), (1, 0, 1), (1, 0, 1)),
]
