"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def graph():
    return torch.arange(0, 41, 4), torch.arange(40) % 10


def attention():
    query, key = (torch.rand(10, 2, 8, requires_grad=True) for _ in range(2))
    return ops.edge_attention(*graph(), query, key)


def maximum():
    return ops.neighbor_max(*graph(), torch.rand(10, 8, requires_grad=True))


BUDGETS = [
    Budget("edge_attention", attention, (4, 1, 1), (5, 0, 3)),
    Budget("neighbor_max", maximum, (3, 1, 2), (3, 0, 2)),
]
