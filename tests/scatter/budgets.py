"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

from functools import partial

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def scatter(function, rows, channels, slots, *, is_sorted=False, dtype=torch.float32):
    src, index = torch.randn(rows, channels, dtype=dtype), torch.randint(slots, (rows,))
    index = index.sort().values if is_sorted else index
    return function(src.requires_grad_(), index, 0, dim_size=slots)


def segment(function, rows, channels, slots):
    indptr = torch.linspace(0, rows, slots + 1).long()
    return function(torch.randn(rows, channels, requires_grad=True), indptr)


SUM = partial(scatter, ops.scatter_sum)

BUDGETS = [
    Budget("scatter_sum, 10,000 x 16", partial(SUM, 10_000, 16, 1000), (9, 1, 2), (2, 0, 1)),
    Budget(
        "segment_sum_csr",
        partial(segment, ops.segment_sum_csr, 4000, 32, 400),
        (4, 1, 2),
        (2, 0, 1),
    ),
]
