"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def layer(**groups):
    x, weight, bias = (torch.rand(s, requires_grad=True) for s in ((40, 8), (16, 8), (16,)))
    return ops.shared_mlp_layer(x, weight, bias, normalize=True, negative_slope=0.0, **groups)[0]


def pooled():
    return layer(index=torch.arange(40) // 8, dim_size=5)


BUDGETS = [
    Budget("shared_mlp_layer", layer, (7, 0, 6), (9, 0, 4)),
    Budget("shared_mlp_layer, pooled", pooled, (11, 1, 6), (10, 0, 4)),
]
