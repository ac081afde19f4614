"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

from functools import partial

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def pooled(function):
    return function(
        torch.rand(1, 8, 9, 9, requires_grad=True), torch.tensor([[0, 1, 1, 6, 7.0]]), 3
    )


def loss(reduction):
    logits = torch.randn(30, 8, requires_grad=True)
    return ops.class_focal_loss(logits, torch.randint(9, (30,)), reduction=reduction)


def suppress():
    return ops.pixel_nms(9 * torch.rand(50, 4).cumsum(1), torch.rand(50), 0.5, order="index")


def soften(idxs):
    return ops.soft_nms(9 * torch.rand(50, 4).cumsum(1), torch.rand(50), idxs=idxs, min_score=0.3)


BUDGETS = [
    Budget("roi_align", partial(pooled, ops.roi_align), (2, 1, 1), (3, 0, 1)),
    Budget("roi_pool", partial(pooled, ops.roi_pool), (2, 1, 2), (4, 0, 1)),
    Budget("roi_align_max", partial(pooled, ops.roi_align_max), (2, 1, 3), (3, 0, 1)),
    Budget("soft_nms", partial(soften, None), (7, 1, 3), deferred_waits=1),
    Budget(
        "soft_nms, by class", partial(soften, torch.arange(50) % 3), (9, 1, 3), deferred_waits=1
    ),
    Budget(
        "box_overlaps", lambda: ops.box_overlaps(torch.rand(9, 4), torch.rand(50, 4)), (2, 0, 2)
    ),
    Budget("class_focal_loss", partial(loss, "none"), (2, 1, 1), (2, 0, 1)),
    Budget("class_focal_loss, summed", partial(loss, "sum"), (3, 1, 2), (2, 0, 1)),
    Budget("pixel_nms", suppress, (6, 1, 2), deferred_waits=1),
]
