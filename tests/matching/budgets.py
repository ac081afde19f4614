"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

from functools import partial

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def call(function, n=32, **options):
    return function(*torch.rand(2, 2, n, 3, requires_grad=True), **options)


BUDGETS = [
    Budget(
        "chamfer_distance, small clouds", partial(call, ops.chamfer_distance), (5, 1, 6), (8, 0, 6)
    ),
    Budget("earth_mover_distance", partial(call, ops.earth_mover_distance), (25, 2, 4), (2, 0, 2)),
    Budget(
        "auction_match, 3 rounds",
        partial(call, ops.auction_match, 256, iterations=3),
        (8, 1, 3),
        (2, 0, 2),
    ),
]
