"""include/sureops/regions.h. ONNX's RoiAlign and MaxRoiPool follow the same rules."""

from collections.abc import Sequence

import torch

from sureops._onnx.families.detect import as_boxes, nms
from sureops._onnx.graph import Graph, Operand, UnsupportedError, Value, compute_type
from sureops._onnx.registry import translates


@translates("_boxes_to_rois")
def boxes_to_rois(g: Graph, boxes: Sequence[Value]) -> Value:
    dtype = compute_type(boxes[0])
    rois = [
        g.cat([g.full([part.size(0), 1], image, dtype), part.to(dtype)], 1)
        for image, part in enumerate(boxes)
    ]
    return g.cat(rois)


@translates("_roi_align")
def roi_align(
    g: Graph,
    input: Value,
    rois: Value,
    output_size: Sequence[int],
    spatial_scale: Operand,
    sampling_ratio: int,
    aligned: bool,
) -> Value:
    dtype, samples = compute_type(input), max(int(sampling_ratio), 0)
    corners = rois.to(dtype).slice(1, 1) * spatial_scale
    if aligned:
        g.require(16)
        if not samples:  # An inverted RoI has none, where ONNX would count fewer than none.
            low = corners.slice(1, 0, 2)
            corners = g.cat([low, corners.slice(1, 2).at_least(low)], 1)
    mode = "half_pixel" if aligned else "output_half_pixel"
    height, width = map(int, output_size)
    bins = input.to(dtype).apply(
        "RoiAlign",
        corners,
        rois.select(1, 0).long(),
        output_height=height,
        output_width=width,
        sampling_ratio=samples,
        **({"coordinate_transformation_mode": mode} if g.opset >= 16 else {}),
    )
    return bins.to(input.dtype)


@translates("_roi_pool")
def roi_pool(
    g: Graph,
    input: Value,
    rois: Value,
    output_size: Sequence[int],
    spatial_scale: float,
    rounded: bool,
) -> tuple[Value, Value]:
    if not rounded:
        raise UnsupportedError("with mmcv's unrounded bins; use rounded=True, or roi_align")
    bins = input.to(torch.float32).apply(
        "MaxRoiPool",
        rois.to(torch.float32),
        pooled_shape=tuple(map(int, output_size)),
        spatial_scale=float(spatial_scale),
    )
    # Only the backward pass reads the winners' positions, and ONNX does not give them.
    return bins.to(input.dtype), g.full(bins.shape, -1, torch.int32)


@translates("_pixel_nms")
def pixel_nms(
    g: Graph, boxes: Value, scores: Value, idxs: Value | None, iou_threshold: Operand, order: str
) -> Value:
    boxes = as_boxes(boxes).to(compute_type(boxes))
    kept = nms(g, boxes + g.value([0, 0, 1, 1], boxes.dtype), scores, idxs, iou_threshold)
    return kept[kept.argsort()] if order == "index" else kept
