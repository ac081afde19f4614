"""Boxes in 3D, sparse convolution and voxels, in scenes with ten times the contents."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import sureops.torch as ops
from bench.harness import close, real_cloud
from bench.tenfold.trial import Differentiable, Trial, Verified, assert_greedy, longer, sample
from bench.workloads import boxes3d, sparse_conv, voxels
from bench.workloads.messages import maximum_by_row


def rotated_iou(scale: int) -> Verified:
    """The pairs grow tenfold, round the same 100 centres."""
    a, b = boxes3d.cars(2 * longer(1000, scale)).chunk(2)
    rows = sample(len(a), 30)

    def verify(iou: Tensor) -> None:
        pairs = a[rows].repeat_interleave(len(b), 0), b.repeat(len(rows), 1)
        assert iou[rows].any()
        close(iou[rows].flatten(), ops.rotated_iou(*pairs, aligned=True))

    return Verified(partial(ops.rotated_iou, a, b), verify)


def rotated_nms(scale: int) -> Verified:
    boxes, scores = boxes3d.cars(4096 * scale, 100 * scale), torch.randperm(4096 * scale).float()

    def overlaps(rows: Tensor, columns: Tensor) -> Any:
        return ops.rotated_iou(boxes[rows], boxes[columns])

    verify = partial(assert_greedy, scores=scores, overlaps=overlaps, threshold=0.1)
    return Verified(partial(ops.rotated_nms, boxes, scores, 0.1), verify)


def points_in_boxes(scale: int) -> Verified:
    points, boxes = boxes3d.scene(200_000 * scale, 200)
    rows = sample(len(points), 2000)
    return Verified(
        partial(ops.points_in_boxes, points, boxes),
        lambda found: close(found[rows].long(), boxes3d.first_box(points[rows], boxes)),
    )


def roiaware_pool3d(scale: int) -> Differentiable:
    """Points, boxes and the area all grow, so that a box holds as many points."""
    points, boxes = boxes3d.scene(16_384 * scale, 128 * scale, 100 * scale)
    chosen, grid = sample(len(boxes), 10), (12, 12, 12)
    return Differentiable(
        lambda features: ops.roiaware_pool3d(points, features, boxes, grid),
        [torch.randn(len(points), 16)],
        lambda features: ops.roiaware_pool3d(points, features, boxes[chosen], grid),
        chosen,
        proportional=[0],
    )


def _keys(cells: Tensor) -> Tensor:
    """Return one number for each row of three coordinates, in their lexicographic order."""
    return (cells.long() * torch.tensor([2**40, 2**20, 1])).sum(-1)


def convolution(stride: int, scale: int) -> Differentiable:
    """The links are found in each call. The reference finds each tap's voxel by bisection."""
    indices, shape = sparse_conv.surface(100_000 * scale), sparse_conv.SHAPE
    keys, order = _keys(indices[:, 1:]).sort()

    def links() -> Any:
        if stride == 1:
            return indices, *ops.submanifold_links(indices, shape, 1, 3)
        return ops.strided_links(indices, shape, 1, 3, stride, 1)

    def ours(features: Tensor, weight: Tensor) -> Any:
        cells, source, target, ptr = links()
        return ops.sparse_conv(features, weight, source, target, ptr, len(cells))

    cells = links()[0]
    rows, taps = sample(len(cells)), torch.cartesian_prod(*[torch.arange(-1, 2)] * 3)
    wanted = _keys(stride * cells[rows, None, 1:] + taps)
    places = torch.searchsorted(keys, wanted).clamp(max=len(keys) - 1)

    def plain(features: Tensor, weight: Tensor) -> Tensor:
        read = features[order[places]] * (keys[places] == wanted)[..., None]
        return torch.einsum("rti,oti->ro", read, weight)

    inputs = [torch.randn(len(indices), 32), torch.randn(32, 27, 32)]
    return Differentiable(ours, inputs, plain, rows, proportional=[0, 1])


def _sweeps(count: int) -> Tensor:
    points = real_cloud("nuscenes_sweep").repeat(count, 1)
    return points + 0.05 * torch.randn_like(points)


def voxelize(scale: int) -> Verified:
    xyz = _sweeps(scale)
    points, (size, bounds, most, cap) = (
        torch.cat([xyz, torch.rand(len(xyz), 2)], 1),
        voxels.NUSCENES,
    )

    def verify(result: tuple[Tensor, ...]) -> None:
        stored, cells, counts, ids = result
        least, greatest = torch.tensor(bounds).view(2, 3)
        keys = _keys(((xyz - least) / torch.tensor(size)).floor().flip(1))
        is_inside = ((xyz >= least) & (xyz < greatest)).all(1)
        assert len(cells) == len(keys[is_inside].unique())
        for voxel in sample(len(cells), 50).tolist():
            members = (keys == _keys(cells[voxel])).nonzero()[:, 0]
            assert (ids[members] == voxel).all()
            assert counts[voxel] == min(len(members), most)
            padding = 0, 0, 0, most - int(counts[voxel])
            assert torch.equal(stored[voxel], functional.pad(points[members[:most]], padding))

    return Verified(partial(ops.voxelize, points, size, bounds, most, cap * scale), verify)


def scatter_voxels(scale: int) -> Differentiable:
    cells = ops.voxel_cells(_sweeps(scale), *voxels.NUSCENES[:2])
    is_inside = cells[:, 0] >= 0
    distinct, ids = _keys(cells[is_inside]).unique(return_inverse=True)
    return Differentiable(
        lambda features: ops.scatter_voxels(features, cells, "max")[0],
        [torch.randn(len(cells), 64)],
        lambda features: maximum_by_row(features[is_inside], ids, len(distinct)),
    )


TRIALS = [
    Trial("boxes3d", "rotated_iou, 1,000 x 1,000 cars round 100 centres", rotated_iou),
    Trial("boxes3d", "rotated_nms, 4,096 cars at 0.1", rotated_nms),
    Trial("boxes3d", "points_in_boxes, 200,000 x 200", points_in_boxes),
    Trial("boxes3d", "roiaware_pool3d, 128 boxes, max of 16", roiaware_pool3d),
    Trial("sparse_conv", "submanifold, 32 to 32, 100,000 voxels", partial(convolution, 1)),
    Trial("sparse_conv", "strided, 32 to 32, 100,000 voxels", partial(convolution, 2)),
    Trial("voxels", "voxelize, nuscenes_sweep", voxelize),
    Trial("voxels", "scatter_voxels, nuscenes_sweep, max of 64", scatter_voxels),
]
