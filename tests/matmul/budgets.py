"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def leaf(*shape):
    return torch.randn(shape, requires_grad=True)


def segments():
    return ops.segment_matmul(leaf(64, 8), torch.arange(0, 65, 4), leaf(16, 8, 8))


def groups():
    return ops.grouped_matmul([leaf(n, 8) for n in range(16)], [leaf(8, 8) for _ in range(16)])


BUDGETS = [
    Budget("segment_matmul, 16 segments", segments, (3, 0, 2), (6, 0, 4)),
    Budget("grouped_matmul, 16 groups", groups, (3, 0, 2), (6, 0, 4)),
]
