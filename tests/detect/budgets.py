"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

from functools import partial

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget
from tests.detect.reference import random_boxes


def nms(count):
    return ops.nms(random_boxes(count, extent=100, size=8), torch.rand(count), 0.45)


def batched_nms(count):
    return ops.batched_nms(random_boxes(count), torch.rand(count), torch.arange(count) % 80, 0.45)


BUDGETS = [
    # The number of survivors is the result's size, so NMS waits in deferred mode too.
    Budget("nms, 100 boxes", partial(nms, 100), (2, 1, 2), deferred_waits=1),
    Budget("nms, 8,732 boxes", partial(nms, 8732), (9, 1, 3), deferred_waits=1),
    Budget("batched_nms, 1,000 boxes", partial(batched_nms, 1000), (5, 1, 3), deferred_waits=1),
]
