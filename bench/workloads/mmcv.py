"""The stand-in for `mmcv._ext` beside mmcv's own build for the CPU, through the same bindings.

conda-forge has that build. mmcv has no CPU kernel for the last two rows, so PyTorch is their rival.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import Contest, Workload, close, peer, real_cloud, with_backward
from bench.workloads.voxels import KITTI, NUSCENES, PILLARS
from sureops.compat.stand_ins import mmcv_ext


def contest(call: Callable[[Any], Any], compare: Callable[[Any, Any], None] = close) -> Contest:
    theirs = peer("mmcv._ext")
    return Contest(partial(call, mmcv_ext), {"mmcv": theirs and partial(call, theirs)}, compare)


def detections(count: int, classes: int) -> Tensor:
    """Boxes round 30 objects. Classes are moved apart, as mmcv's `batched_nms` does."""
    objects = torch.randint(30, (count,))
    centres, sizes = (torch.rand(30, 2) * 1000)[objects], (40 + torch.rand(30, 2) * 160)[objects]
    corners = torch.cat([centres - sizes / 2, centres + sizes / 2], 1)
    return (
        corners
        + torch.randn(count, 4) * sizes.repeat(1, 2) / 10
        + torch.randint(classes, (count, 1)) * 1500
    )


def soft_nms(count: int, classes: int, method: int, min_score: float) -> Contest:
    boxes, scores, dets = detections(count, classes), torch.rand(count), torch.empty(count, 5)

    def call(ext: Any) -> Tensor:
        return dets[
            : len(ext.softnms(boxes, scores, dets, 0.5, 0.5, min_score, method, 0)), 4
        ].clone()

    return contest(call)


def points_of(cloud: str, columns: int) -> Tensor:
    xyz = real_cloud(cloud)
    return torch.cat([xyz, torch.rand(len(xyz), columns - 3)], 1)


def grid_of(settings: Any) -> list[Tensor]:
    return [torch.tensor(part, dtype=torch.float32) for part in settings[:2]]


def hard_voxels(cloud: str, settings: Any, columns: int) -> Contest:
    """Each side fills tensors of its own, again and again. mmcv's wrapper makes new ones."""
    points, grid, (max_points, max_voxels) = (
        points_of(cloud, columns),
        grid_of(settings),
        settings[2:],
    )
    results: dict[Any, list[Tensor]] = {}

    def call(ext: Any) -> list[Tensor]:
        if ext not in results:
            rows = [torch.zeros(max_voxels, *more, dtype=torch.int32) for more in ([3], [])]
            results[ext] = [torch.zeros(max_voxels, max_points, columns), *rows, torch.tensor(0)]
        results[ext][2].zero_()  # mmcv counts on from what is there.
        ext.hard_voxelize_forward(points, *grid, *results[ext], max_points, max_voxels, 3, True)
        return results[ext]

    return contest(call)


def dynamic_voxels(cloud: str, settings: Any, columns: int) -> Contest:
    points, grid = points_of(cloud, columns), grid_of(settings)

    def call(ext: Any) -> Tensor:
        cells = torch.empty(len(points), 3, dtype=torch.int32)
        ext.dynamic_voxelize_forward(points, *grid, cells, 3)
        return cells

    return contest(call)


def overlaps() -> Contest:
    boxes, ious = detections(1000, 1), torch.empty(1000, 1000)

    def call(ext: Any) -> Tensor:
        ext.bbox_overlaps(boxes, boxes, ious, 0, False, 0)
        return ious[::50].clone()

    return contest(call)


def greatest_samples() -> Contest:
    input, grad = torch.randn(1, 256, 50, 84), torch.randn(128, 256, 7, 7)
    rois = torch.nn.functional.pad(detections(128, 1) * 0.75, (1, 0))
    settings = 7, 7, 1 / 16, 0, 0, True

    def call(ext: Any) -> Tensor:
        out, y, x = (torch.zeros_like(grad) for _ in range(3))
        ext.roi_align_forward(input, rois, out, y, x, *settings)
        ext.roi_align_backward(grad, rois, y, x, torch.zeros_like(input), *settings)
        return out

    return contest(call)


def dynamic_scatter() -> Contest:
    cells = ops.voxel_cells(real_cloud("kitti_000008"), *PILLARS[:2])
    features = torch.randn(len(cells), 64)

    def plain(features: Tensor) -> Tensor:
        inside = cells[:, 0] >= 0
        keys = (cells[inside].long() * torch.tensor([2**40, 2**20, 1])).sum(1)
        voxels, ids = keys.unique(return_inverse=True)
        out, index = features.new_zeros(len(voxels), 64), ids[:, None].expand(-1, 64)
        return out.scatter_reduce(0, index, features[inside], "amax", include_self=False)

    ours = with_backward(lambda features: ops.scatter_voxels(features, cells, "max")[0], features)
    return Contest(ours, {"PyTorch": with_backward(plain, features)})


def sampling_by_distances() -> Contest:
    distances, clouds = torch.rand(4, 4096, 4096), torch.arange(4)
    distances.diagonal(0, 1, 2).zero_()

    def plain() -> Tensor:
        least, samples = torch.full((4, 4096), torch.inf), [clouds * 0]
        for _ in range(511):
            least = least.minimum(distances[clouds, samples[-1]])
            samples.append(least.argmax(1))
        return torch.stack(samples, 1)

    return Contest(partial(ops.fps_distances, distances, 512), {"PyTorch": plain})


WORKLOADS = [
    Workload("mmcv soft NMS, 5,000 boxes of 20 classes", partial(soft_nms, 5000, 20, 1, 0.05), 4),
    Workload("mmcv soft NMS, 1,000 boxes, Gaussian", partial(soft_nms, 1000, 1, 2, 0.001), 4),
    Workload("mmcv soft NMS, 300 boxes", partial(soft_nms, 300, 1, 1, 0.001), 4),
    Workload("mmcv hard voxels, kitti_000008", partial(hard_voxels, "kitti_000008", KITTI, 4), 4),
    Workload(
        "mmcv hard voxels, nuscenes_sweep", partial(hard_voxels, "nuscenes_sweep", NUSCENES, 5)
    ),
    Workload(
        "mmcv hard voxels, kitti_000008 in pillars",
        partial(hard_voxels, "kitti_000008", PILLARS, 4),
        4,
    ),
    Workload(
        "mmcv dynamic voxels, nuscenes_sweep",
        partial(dynamic_voxels, "nuscenes_sweep", NUSCENES, 5),
        4,
    ),
    Workload("mmcv overlaps, 1,000 x 1,000", overlaps),
    Workload("mmcv RoIAlign by maximum with backward, 128 boxes", greatest_samples),
    Workload("scatter_voxels with backward, kitti_000008 in pillars", dynamic_scatter),
    Workload("fps_distances, 4 x 4,096 to 512", sampling_by_distances),
]
