"""Voxelisation beside spconv's generator."""

from functools import partial
from typing import Any

import torch

import sureops.torch as ops
from bench.harness import Contest, Workload, close, peer, real_cloud

# Voxel size, range, points of a voxel, and voxels, as CenterPoint and OpenPCDet have them.
NUSCENES = (0.075, 0.075, 0.2), (-54, -54, -5, 54, 54, 3), 10, 120_000
KITTI = (0.05, 0.05, 0.1), (0, -40, -3, 70.4, 40, 1), 5, 40_000
PILLARS = (0.16, 0.16, 4), (0, -39.68, -3, 69.12, 39.68, 1), 32, 40_000


def contest(cloud: str, settings: Any, columns: int, sweeps: int = 1) -> Contest:
    xyz = real_cloud(cloud).to(torch.empty(0).device).repeat(sweeps, 1)
    xyz += torch.randn_like(xyz) * 0.05 * (sweeps > 1)
    points = torch.cat([xyz, torch.rand(len(xyz), columns - 3)], 1)
    size, bounds, max_points, max_voxels = settings
    spconv = peer("spconv.pytorch.utils")
    rival = spconv and spconv.PointToVoxel(
        size, bounds, columns, max_voxels, max_points, points.device
    )
    ours = partial(ops.voxelize, points, *settings)
    return Contest(
        ours,
        {"spconv": rival and partial(rival, points)},
        # Its GPU generator numbers voxels in any order.
        lambda a, b: close(a[:3], b) if points.is_cpu else close(len(a[0]), len(b[0])),
        bytes_moved=points.nbytes + sum(result.nbytes for result in ours()),
    )


WORKLOADS = [
    Workload("voxelize, nuscenes_sweep", partial(contest, "nuscenes_sweep", NUSCENES, 5), 4),
    Workload("voxelize, ten sweeps", partial(contest, "nuscenes_sweep", NUSCENES, 5, 10)),
    Workload("voxelize, kitti_000008", partial(contest, "kitti_000008", KITTI, 4)),
    Workload("voxelize, kitti_000008 in pillars", partial(contest, "kitti_000008", PILLARS, 4)),
]
