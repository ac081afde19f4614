"""OpenPCDet's points in boxes and RoI-aware pooling. Any name takes any device."""

import torch
from torch import Tensor

from sureops._ops.boxes3d.operators import (
    points_in_boxes,
    points_in_boxes_mask,
    roiaware_pool3d_backward,
)
from sureops._torch.devices import common_device
from sureops.compat._arguments import check_axes, check_indices
from sureops.compat._box_extensions import MARGIN, points_per_cell, pool_cells, pool_reduction
from sureops.compat._out_parameters import compute_into

__all__ = ["backward", "forward", "points_in_boxes_cpu", "points_in_boxes_gpu"]

_CPU_MARGIN = 1e-2
_RENAMED = "lists=pts_idx_of_voxels"


def points_in_boxes_cpu(boxes: Tensor, points: Tensor, out: Tensor) -> int:
    """Write to `out[i, j]` whether box i holds point j."""
    names = "roiaware_pool3d_cuda.points_in_boxes_cpu"
    check_axes(names, "points", points, "P", 3)
    check_axes(names, "out", out, "N", "P")
    compute_into(points_in_boxes_mask, names, points, boxes, _CPU_MARGIN, converts=True, out=out)
    return 1


def points_in_boxes_gpu(boxes: Tensor, points: Tensor, out: Tensor) -> int:
    """Write each point's first box to `out`, and leave the entries of the other points."""
    names = "roiaware_pool3d_cuda.points_in_boxes_gpu"
    check_axes(names, "points", points, "B", "P", 3)
    check_axes(names, "out", out, *points.shape[:2])
    check_indices(names, "out", out)
    common_device(names, [("points", points), ("out", out)])
    found = points_in_boxes(names, points, boxes, MARGIN)
    out.copy_(torch.where(found < 0, out, found))
    return 1


def forward(
    rois: Tensor,
    pts: Tensor,
    pts_feature: Tensor,
    argmax: Tensor,
    pts_idx_of_voxels: Tensor,
    pooled_features: Tensor,
    pool_method: int,
) -> int:
    names = (
        "roiaware_pool3d_cuda.forward boxes=rois points=pts features=pts_feature "
        f"pooled=pooled_features grid=pooled_features {_RENAMED}"
    )
    check_axes(names, "pooled_features", pooled_features, "N", "X", "Y", "Z", "C")
    check_axes(names, "argmax", argmax, *pooled_features.shape)
    results = pooled_features, argmax, pts_idx_of_voxels
    pool_cells(names, (pts, pts_feature, rois), MARGIN, pool_method, *results)
    return 1


def backward(
    pts_idx_of_voxels: Tensor, argmax: Tensor, grad_out: Tensor, grad_in: Tensor, pool_method: int
) -> int:
    """Add the gradient to `grad_in`."""
    names = f"roiaware_pool3d_cuda.backward grad_pooled=grad_out features=grad_in {_RENAMED}"
    reduce = pool_reduction(names, pool_method)
    points_per_cell(names, pts_idx_of_voxels)
    with torch.no_grad():
        grad_in += roiaware_pool3d_backward(
            names, grad_out, argmax, pts_idx_of_voxels, grad_in, reduce
        )
    return 1
