"""include/sureops/detect.h. ONNX's NonMaxSuppression takes only float32."""

import torch

from sureops._onnx.graph import Graph, Operand, UnsupportedError, Value, compute_type
from sureops._onnx.registry import translates
from sureops._onnx.runs import starts_a_run


def as_boxes(boxes: Value) -> Value:
    """A list of no boxes may have the shape [0]."""
    return boxes.reshape(0, 4) if boxes.rank == 1 else boxes


@translates("_nms")
def nms(g: Graph, boxes: Value, scores: Value, idxs: Value | None, iou_threshold: Operand) -> Value:
    if not isinstance(iou_threshold, Value) and iou_threshold < 0:
        raise UnsupportedError("with iou_threshold below 0; take each group's argmax instead")
    # Sorting here settles ties, and compares the scores in their own dtype.
    wide = compute_type(scores) if scores.dtype.is_floating_point else torch.int64
    order = scores.to(wide).argsort(largest=True)
    boxes = as_boxes(boxes).to(torch.float32)[order]
    # ONNX would turn an inverted box round. Here it has no area.
    low = boxes.slice(1, 0, 2)
    boxes = g.cat([low, boxes.slice(1, 2).at_least(low)], 1)

    # Each group is a class, in which the other groups' boxes score 0. Moving the groups apart
    # instead would round the coordinates.
    count = order.size(0)
    ranks = (count - g.arange(count)).to(torch.float32)[None]
    if idxs is not None:
        groups = (idxs.to(torch.float64) if idxs.dtype.is_floating_point else idxs.long())[order]
        ordered = groups[groups.argsort()]
        distinct = ordered[starts_a_run(ordered).nonzero()]
        ranks = distinct.unsqueeze(1).equals(groups).where(ranks, 0)
    threshold = g.vector([iou_threshold], torch.float32).at_most(1)
    limits = [g.vector([count]), threshold, g.vector([0], torch.float32)]
    chosen = g.node("NonMaxSuppression", [boxes[None], ranks[None], *limits], torch.int64, 2)
    kept = chosen.select(1, 2)
    return order[kept[kept.argsort()]]


@translates("_box_iou")
def box_iou(g: Graph, boxes1: Value, boxes2: Value) -> Value:
    def area(low: Value, high: Value, *, clamped: bool = False) -> Value:
        sides = (high - low).at_least(0) if clamped else high - low
        return sides.select(-1, 0) * sides.select(-1, 1)

    dtype = compute_type(boxes1)
    a, b = as_boxes(boxes1).to(dtype).unsqueeze(-2), as_boxes(boxes2).to(dtype).unsqueeze(-3)
    (low_a, high_a), (low_b, high_b) = ((x.slice(-1, 0, 2), x.slice(-1, 2)) for x in (a, b))
    shared = area(low_a.at_least(low_b), high_a.at_most(high_b), clamped=True)
    return shared / (area(low_a, high_a) + area(low_b, high_b) - shared)


@translates("_gather")
def gather(g: Graph, src: Value, dim: int, index: Value) -> Value:
    return src.gather(dim, index.long())
