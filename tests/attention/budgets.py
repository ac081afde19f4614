"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def leaf(*shape):
    return torch.rand(shape, requires_grad=True)


def attention():
    samples = leaf(2, 9, 2, 2, 4, 2), leaf(2, 9, 2, 2, 4)
    return ops.ms_deform_attn(leaf(2, 20, 2, 32), [[4, 4], [2, 2]], [0, 16], *samples)


def dcnv3():
    return ops.dcnv3(leaf(2, 4, 4, 32), leaf(2, 4, 4, 36), leaf(2, 4, 4, 18), padding=1, groups=2)


BUDGETS = [
    Budget("ms_deform_attn", attention, (2, 1, 1), (3, 0, 3)),
    Budget("ms_deform_attn, deterministic", attention, (2, 1, 1), (6, 0, 4), deterministic=True),
    Budget("dcnv3", dcnv3, (1, 0, 1), (2, 0, 3)),
]
