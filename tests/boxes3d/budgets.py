"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def regions():
    return torch.rand(600, 3), torch.rand(600, 4, requires_grad=True), torch.rand(3, 7)


BUDGETS = [
    Budget("rotated_iou", lambda: ops.rotated_iou(torch.rand(40, 7), torch.rand(9, 7)), (2, 0, 2)),
    Budget(
        "rotated_nms",
        lambda: ops.rotated_nms(torch.rand(100, 7), torch.rand(100), 0.1),
        (2, 1, 2),
        deferred_waits=1,
    ),
    Budget("points_in_boxes", lambda: ops.points_in_boxes(*regions()[::2]), (1, 0, 1)),
    Budget(
        "roiaware_pool3d", lambda: ops.roiaware_pool3d(*regions(), (2, 2, 2)), (2, 0, 3), (3, 0, 1)
    ),
    Budget("roipoint_pool3d", lambda: ops.roipoint_pool3d(*regions(), 16), (2, 0, 3)),
]
