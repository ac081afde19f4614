"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget
from tests.sparse_conv.reference import voxels

SHAPE = [41, 1600, 1408]


def scan():
    """More voxels than one block sorts."""
    return voxels(2100, [4, 30, 30])


def links():
    ends = torch.arange(27 * 512, dtype=torch.int32) % 512
    return ends, ends, torch.arange(28, dtype=torch.int32) * 512, 512


def convolve():
    features, weight = torch.randn(512, 8), torch.randn(8, 3, 3, 3, 8)
    return ops.sparse_conv(features.requires_grad_(), weight.requires_grad_(), *links())


def pool():
    return ops.sparse_pool(torch.randn(512, 2, requires_grad=True), *links())


def dense():
    return ops.sparse_to_dense(torch.randn(2100, 2, requires_grad=True), scan(), [4, 30, 30], 2)


BUDGETS = [
    Budget(
        "submanifold_links",
        lambda: ops.submanifold_links(scan(), SHAPE, 2, 3),
        (13, 1, 4),
        deferred_waits=1,
    ),
    Budget(
        "strided_links",
        lambda: ops.strided_links(scan(), SHAPE, 2, 3, 2, 1),
        (16, 1, 5),
        deferred_waits=1,
    ),
    Budget("sparse_conv, 27 taps", convolve, (4, 1, 2), (7, 0, 3)),
    Budget("sparse_pool", pool, (4, 1, 2), (4, 0, 2)),
    Budget("sparse_to_dense", dense, (8, 1, 2), (8, 0, 2)),
]
