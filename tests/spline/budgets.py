"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget

EDGES = 560


def leaf(*shape):
    return torch.randn(shape, requires_grad=True)


def spline():
    return torch.tensor([3, 3]), torch.ones(2, dtype=torch.uint8)


def basis():
    return ops.spline_basis(torch.rand(EDGES, 2, requires_grad=True), *spline())


def weighting():
    blends = torch.rand(EDGES, 4), torch.randint(9, (EDGES, 4))
    return ops.spline_weighting(leaf(EDGES, 32), leaf(9, 32, 64), *blends)


def convolution():
    graph = torch.randint(90, (2, EDGES)), torch.rand(EDGES, 2)
    root = {"root_weight": leaf(32, 64), "bias": leaf(64)}
    return ops.spline_conv(leaf(90, 32), *graph, leaf(9, 32, 64), *spline(), **root)


BUDGETS = [
    Budget("spline_basis", basis, (2, 1, 2), (2, 0, 1)),
    Budget("spline_weighting", weighting, (9, 1, 2), (10, 0, 3)),
    Budget("spline_conv", convolution, (15, 1, 2), (18, 0, 5)),
]
