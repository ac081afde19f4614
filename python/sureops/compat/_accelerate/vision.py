"""torchvision's operators. docs/migration.md lists where ours differ; those calls are kept."""

from types import ModuleType
from typing import Any

import numpy as np
import torch

from sureops._ops.deform.functions import deform_conv2d
from sureops._ops.detect.functions import batched_nms, nms
from sureops._ops.regions.functions import roi_align
from sureops.compat._accelerate.replacing import (
    Function,
    is_known,
    replace_functions,
    require,
    require_finite,
    require_floats,
    require_plain,
    require_work,
)

RELEASES = ("0.24", "0.25", "0.26", "0.27", "0.28", "0.29")
# Up to this many coordinates, torchvision moves the groups apart and calls `nms`, which rounds.
_MOST_MOVED_APART = 4000
# Looking for NaN in a map of this many values for each result takes as long as torchvision does.
_MOST_PIXELS_PER_BIN = 64
# Beyond this power of two, an area could overflow or vanish in torchvision, but not in our kernel.
_MOST_EXPONENT = 36


def _threshold(boxes: Any, scores: Any, iou_threshold: Any) -> float:
    """Check a call, and return the threshold in the boxes' dtype that gives the same decisions."""
    require_floats(boxes, scores)
    require(boxes.dim() == 2 and type(iou_threshold) in (int, float), "unusual arguments")
    require(abs(iou_threshold) <= 1, "unusual arguments")
    require_work(2 * len(boxes) * boxes.numel())
    exponents = torch.frexp(boxes.detach()).exponent
    require(int(exponents.abs_().max()) <= _MOST_EXPONENT, "huge or tiny coordinates")
    if boxes.dtype == torch.float64:
        return float(iou_threshold)
    rounded = np.float32(iou_threshold)  # torchvision compares with the double itself.
    return float(
        rounded if float(rounded) <= iou_threshold else np.nextafter(rounded, -np.inf, dtype="f")
    )


def _nms(_original: Function, boxes: Any, scores: Any, iou_threshold: Any) -> Any:
    return nms(boxes, scores, _threshold(boxes, scores, iou_threshold))


def _batched_nms(original: Function, boxes: Any, scores: Any, idxs: Any, iou_threshold: Any) -> Any:
    threshold = _threshold(boxes, scores, iou_threshold)
    require_plain(idxs)
    require(boxes.numel() > _MOST_MOVED_APART, "few boxes, which it passes to nms")
    require(not idxs.is_floating_point(), "unusual arguments")
    kept = batched_nms(boxes, scores, idxs, threshold).sort().values
    return kept[scores[kept].argsort(descending=True)]  # Its sort is not stable, and orders ties.


def _roi_align(
    _original: Function,
    input: Any,
    boxes: Any,
    output_size: Any,
    spatial_scale: Any = 1.0,
    sampling_ratio: Any = -1,
    aligned: Any = False,
) -> Any:
    parts = list(boxes) if isinstance(boxes, (list, tuple)) else [boxes]
    require_floats(input, *parts)
    require(all(part is not None and part.dim() == 2 for part in parts), "unusual arguments")
    require(input.dim() == 4 and not any(part.requires_grad for part in parts), "unusual arguments")
    sides = output_size if isinstance(output_size, (list, tuple)) else [output_size] * 2
    require([type(side) for side in sides] == [int, int], "unusual arguments")
    bins = sum(map(len, parts)) * sides[0] * sides[1] * input.shape[1]
    require(input.numel() <= _MOST_PIXELS_PER_BIN * bins, "few boxes on a large map")
    require_finite(input)  # There, a pixel of weight 0 passes its NaN on.
    return roi_align(input, boxes, output_size, spatial_scale, sampling_ratio, aligned)


def _deform_conv2d(
    _original: Function,
    input: Any,
    offset: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = (1, 1),
    padding: Any = (0, 0),
    dilation: Any = (1, 1),
    mask: Any = None,
) -> Any:
    require_floats(input, offset, weight, bias, mask)
    require_finite(input, offset, weight, mask)
    return deform_conv2d(input, offset, weight, bias, stride, padding, dilation, mask).contiguous()


def patch(torchvision: ModuleType) -> None:
    if is_known(torchvision, RELEASES):
        functions: dict[str, Function] = {
            "ops.nms": _nms,
            "ops.batched_nms": _batched_nms,
            "ops.roi_align": _roi_align,
            "ops.deform_conv2d": _deform_conv2d,
        }
        replace_functions(torchvision, functions)
