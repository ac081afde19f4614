"""torch.jit.trace sees each write to an out-parameter, and each size that depends on the data."""

import pytest
import torch
from torch.testing import assert_close

import sureops.torch as ops
from sureops.compat.stand_ins import channelnorm_cuda, correlation_cuda, resample2d_cuda
from sureops.compat.stand_ins import iou3d_nms_cuda as iou3d
from sureops.compat.stand_ins import mmcv_ext as mmcv
from sureops.compat.stand_ins import roiaware_pool3d_cuda as roiaware
from sureops.compat.stand_ins import roipoint_pool3d_cuda as roipoint
from sureops.compat.stand_ins.spconv import pytorch as spconv

pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.cpu_only,
    pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning"),
]
GRID = [6, 7, 8]


def scene(count):
    """Points, `count` boxes that overlap, and voxels of one cloud."""
    boxes = torch.cat([4 * torch.rand(count, 3), 1 + torch.rand(count, 4)], 1)
    cells = torch.randperm(6 * 7 * 8)[: 9 * count]
    voxels = torch.stack(torch.unravel_index(cells, (1, *GRID)), 1).int()
    return 4 * torch.rand(9 * count, 3), boxes, voxels


def ints(*shape):
    return torch.zeros(shape, dtype=torch.int32)


def filled(function, inputs, results, *settings):
    function(*inputs, *results, *settings)
    return results


def overlaps(points, boxes, voxels):
    n, others = boxes.size(0), boxes.flip(0)
    upright, turned = torch.cat([boxes[:, :2], boxes[:, :2] + 2], 1), boxes[:, [0, 1, 3, 4, 6]]
    return (
        *filled(iou3d.boxes_iou_bev_gpu, (boxes, others), [torch.zeros(n, n)]),
        *filled(iou3d.boxes_aligned_overlap_bev_gpu, (boxes, others), [torch.zeros(n, 1)]),
        *filled(mmcv.box_iou_rotated, (turned, turned), [torch.zeros(n * n)], 0, False),
        *filled(mmcv.bbox_overlaps, (upright, upright), [torch.zeros(n, n)], 0, False, 0),
    )


def suppression(points, boxes, voxels):
    n, upright = boxes.size(0), torch.cat([boxes[:, :2], boxes[:, :2] + 2], 1)
    keep, dets = ints(n).long(), torch.zeros(n, 5)
    count = iou3d.nms_gpu(boxes, keep, 0.1)
    return (
        keep[:count],
        mmcv.softnms(upright, boxes[:, 6], dets, 0.1, 0.5, 0.9, 1, 0),
        dets,
        *filled(mmcv.iou3d_nms3d_forward, [boxes], [ints(n).long(), ints().long()], 0.1),
    )


def pooling(points, boxes, voxels):
    n, cells = boxes.size(0), (boxes.size(0), 2, 1, 2)
    results = filled(roiaware.points_in_boxes_cpu, (boxes, points), [ints(n, points.size(0))])
    for forward in (roiaware.forward, mmcv.roiaware_pool3d_forward):
        for method in (0, 1):
            targets = [ints(*cells, 3), ints(*cells, 5), torch.zeros(*cells, 3)]
            results += filled(forward, (boxes, points, points), targets, method)
    for forward in (roipoint.forward, mmcv.roipoint_pool3d_forward):
        batch = points[None], boxes[None], points[None]
        results += filled(forward, batch, [torch.zeros(1, n, 4, 6), ints(1, n)])
    return tuple(results)


def hard_voxels(points, boxes, voxels):
    grid = torch.ones(3), torch.tensor([0.0, 0, 0, 4, 4, 4])
    targets = torch.zeros(64, 2, 3), ints(64, 3), ints(64), ints().long()
    return filled(mmcv.hard_voxelize_forward, (points, *grid), targets, 2, 64)


def stacked_groups(points, boxes, voxels):
    m = voxels.size(0)
    lengths = ints(2) + 5 + (m - 10) * torch.arange(2).int()
    inputs = points, lengths, voxels[:, 1:], lengths
    return tuple(
        filled(mmcv.stack_group_points_forward, inputs, [torch.zeros(m, 3, 3)], 2, 3, m, 3)
    )


def flow(points, boxes, voxels):
    a = points.view(1, 3, 9, -1)
    b, output, unused = a.flip(2), a.new_empty(0), (a.new_empty(0), a.new_empty(0))
    return (
        *filled(correlation_cuda.forward, (a, b, *unused), [output], 2, 1, 2, 1, 1, 1),
        *filled(resample2d_cuda.forward, (a, b[:, :2]), [torch.zeros_like(a)], 1),
        *filled(channelnorm_cuda.forward, [a], [torch.zeros_like(a[:, :1])], 2),
    )


def frozen(*layers):
    return [layer.requires_grad_(False) for layer in layers]


def native_layers():
    inner, down, up = frozen(
        ops.SubmanifoldConv(3, 4), ops.SparseConv(4, 5, 3, 2), ops.SparseInverseConv(5, 2, 3, 2)
    )

    def forward(points, boxes, voxels):
        x = inner(ops.SparseVoxels(points, voxels, GRID, 1))
        return up(down(x), x).features, ops.SparsePool(2)(x).features, down(x).dense()

    return forward


def spconv_layers():
    down, up, pool = frozen(
        spconv.SparseConv3d(3, 4, 3, 2, indice_key="down"),
        spconv.SparseInverseConv3d(4, 2, 3, indice_key="down"),
        spconv.SparseMaxPool3d(2),
    )

    def forward(points, boxes, voxels):
        coarse = down(spconv.SparseConvTensor(points, voxels, GRID, 1))
        return coarse.features, up(coarse).features, pool(up(coarse)).features

    return forward


def assert_trace_follows(function):
    traced = torch.jit.trace(function, scene(8), check_trace=False)
    for count in (3, 21):
        inputs = scene(count)
        assert_close(traced(*inputs), function(*inputs))


@pytest.mark.parametrize(
    "function", [overlaps, suppression, pooling, hard_voxels, stacked_groups, flow]
)
def test_out_parameters(function):
    assert_trace_follows(function)


@pytest.mark.parametrize("layers", [native_layers, spconv_layers])
def test_sparse_layers(layers):
    assert_trace_follows(layers())
