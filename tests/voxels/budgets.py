"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget

KITTI = (0.05, 0.05, 0.1), (0, -40, -3, 70.4, 40, 1)


def scatter():
    return ops.scatter_voxels(
        torch.rand(2500, 4, requires_grad=True), torch.randint(200, (2500, 3))
    )[0]


BUDGETS = [
    Budget("scatter_voxels", scatter, (14, 2, 5), (9, 0, 2), deferred_waits=2),
    Budget("voxel_cells", lambda: ops.voxel_cells(torch.rand(2500, 4), *KITTI), (1, 0, 1)),
    Budget(
        "voxelize",
        lambda: ops.voxelize(torch.rand(2500, 4), *KITTI, 5),
        (11, 1, 5),
        deferred_waits=1,
    ),
]
