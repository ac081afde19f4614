"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

from functools import partial

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget
from tests.detect.reference import loss_inputs, random_boxes


def nms(count):
    return ops.nms(random_boxes(count, extent=100, size=8), torch.rand(count), 0.45)


def batched_nms(count):
    return ops.batched_nms(random_boxes(count), torch.rand(count), torch.arange(count) % 80, 0.45)


def loss():
    loc, conf, priors, targets = loss_inputs((3,) * 32)
    return ops.multibox_loss(loc.requires_grad_(), conf.requires_grad_(), priors, targets)


def match():
    _, _, priors, (target,) = loss_inputs((3,))
    return ops.match_priors(target[:, :4], target[:, 4], priors)


def detect():
    loc, conf, priors, _ = loss_inputs()
    return ops.ssd_detect(loc, conf.softmax(2), priors)


BUDGETS = [
    # The number of survivors is the result's size, so NMS waits in deferred mode too.
    Budget("nms, 100 boxes", partial(nms, 100), (2, 1, 2), deferred_waits=1),
    Budget("nms, 8,732 boxes", partial(nms, 8732), (9, 1, 3), deferred_waits=1),
    Budget("batched_nms, 1,000 boxes", partial(batched_nms, 1000), (5, 1, 3), deferred_waits=1),
    # The aim was 3 allocations, but the results alone are three: two losses, and the selection that
    # the backward pass reads. The fourth is the arena.
    Budget("multibox_loss, 32 images", loss, (8, 1, 4), (5, 0, 3)),
    Budget("match_priors", match, (5, 1, 3)),
    Budget("ssd_detect", detect, (9, 1, 2)),
]
