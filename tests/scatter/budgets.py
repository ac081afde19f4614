"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

from functools import partial

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def scatter(function, rows, channels, slots, dtype=torch.float32, *, sort=False, sized=True):
    def call():
        src, index = torch.randn(rows, channels, dtype=dtype), torch.randint(slots, (rows,))
        index = index.sort().values if sort else index
        return function(src.requires_grad_(), index, 0, dim_size=slots if sized else None)

    return call


def segment(function, rows, channels, slots):
    indptr = torch.linspace(0, rows, slots + 1).long()
    return lambda: function(torch.randn(rows, channels, requires_grad=True), indptr)


def gather():
    index = torch.randint(100, (3000,)).sort().values
    return ops.gather_coo(torch.randn(100, 16, requires_grad=True), index)


total = partial(scatter, ops.scatter_sum)
pool = partial(scatter, rows=8000, channels=128, slots=8, sort=True)

BUDGETS = [
    Budget("scatter_sum, 10,000 x 16", total(10_000, 16, 1000), (3, 1, 2), (1, 0, 1)),
    Budget("scatter_sum, 1,000 x 16", total(1000, 16, 100), (2, 1, 1), (1, 0, 1)),
    Budget("scatter_sum, 10,000 x 1", total(10_000, 1, 1000), (3, 1, 2), (1, 0, 1)),
    # As many slots as a million edges have.
    Budget("scatter_sum, 100,000 slots x 64", total(3000, 64, 100_000), (3, 1, 2), (1, 0, 1)),
    Budget(
        "scatter_sum, the same in float16",
        total(3000, 64, 100_000, torch.half),
        (3, 1, 2),
        (1, 0, 1),
    ),
    # The result cannot be cleared beside the check that finds its size.
    Budget(
        "scatter_sum without dim_size",
        total(10_000, 16, 1000, sized=False),
        (4, 1, 2),
        (1, 0, 1),
        deferred_waits=1,
    ),
    Budget(
        "scatter_sum, deterministic",
        total(10_000, 16, 1000),
        (8, 1, 2),
        (1, 0, 1),
        deterministic=True,
    ),
    Budget(
        "scatter_max, 10,000 x 16", scatter(ops.scatter_max, 10_000, 16, 1000), (3, 1, 3), (2, 0, 1)
    ),
    Budget(
        "scatter_softmax, 3,000 x 8",
        scatter(ops.scatter_softmax, 3000, 8, 200),
        (10, 1, 2),
        (4, 0, 3),
    ),
    Budget("sum pooling, 8 graphs x 1,000 x 128", pool(ops.scatter_sum), (3, 1, 2), (1, 0, 1)),
    Budget("mean pooling", pool(ops.scatter_mean), (3, 1, 2), (4, 0, 3)),
    Budget("max pooling", pool(ops.scatter_max), (3, 1, 3), (2, 0, 1)),
    Budget(
        "segment_sum_csr, short slots",
        segment(ops.segment_sum_csr, 4000, 32, 400),
        (2, 1, 2),
        (1, 0, 1),
    ),
    Budget(
        "segment_sum_csr, long slots",
        segment(ops.segment_sum_csr, 8000, 128, 8),
        (2, 1, 2),
        (1, 0, 1),
    ),
    Budget("segment_max_csr", segment(ops.segment_max_csr, 4000, 32, 400), (2, 1, 3), (2, 0, 1)),
    Budget("gather_coo", gather, (2, 1, 1), (3, 0, 2)),
]

# For `make gpu-code`.
WIDE_LOADS = [
    r"run_items<32, .*add_rows<4, float, float>",
    r"run<(4, float|8, sure::b?float16), .*row_sum>",
    r"(gather_units|repeat_dense_rows)<sure::pack<",
]
