"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def features():
    return torch.randn(200, 32, requires_grad=True)


def index(k=16):
    return torch.randint(200, (200, k))


def interpolation():
    return ops.interpolation(features(), index(3), torch.rand(200, 3))


BUDGETS = [
    Budget("grouping", lambda: ops.grouping(features(), index()), (2, 1, 1), (3, 0, 1)),
    Budget(
        "subtraction",
        lambda: ops.subtraction(features(), features(), index()),
        (2, 1, 1),
        (4, 0, 2),
    ),
    Budget("interpolation", interpolation, (4, 1, 2), (5, 0, 2)),
    Budget(
        "gather_points",
        lambda: ops.gather_points(features().T[None], index()[None]),
        (3, 1, 2),
        (2, 0, 1),
    ),
]

# For `make gpu-code`.
WIDE_LOADS = [r"subtract_packs<4, float>", r"(sum_by_query|add_atomically)<4, float"]
