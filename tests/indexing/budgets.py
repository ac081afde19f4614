"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def sort():
    return ops.index_sort(torch.randint(1000, (2500,)), 999)


def products():
    left, right = (torch.randn(20, 16, requires_grad=True) for _ in range(2))
    return ops.sampled_op(left, right, *torch.randint(20, (2, 90)), "mul")


BUDGETS = [
    Budget("index_sort, keys below 1,000", sort, (7, 1, 3)),
    Budget("sampled_op", products, (2, 1, 1), (6, 0, 4)),
]
