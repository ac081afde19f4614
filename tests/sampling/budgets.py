"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

from functools import partial

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def stacked(*ptr):
    return ops.fps_by_count(torch.rand(ptr[-1], 3), 3, list(ptr))


BUDGETS = [
    Budget("fps, 32 x 1,024", partial(stacked, *range(0, 32 * 1024 + 1, 1024)), (2, 1, 2)),
    Budget("fps, clouds of different sizes", partial(stacked, 0, 700, 1724), (3, 1, 2)),
    Budget("fps_points", lambda: ops.fps_points(torch.rand(4, 1024, 3), 3), (2, 1, 2)),
    Budget("fps_distances", lambda: ops.fps_distances(torch.rand(4, 64, 64), 3), (1, 0, 2)),
]
