"""Detection operators. docs/operators/detect.md gives their rules."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from sureops._errors import InputError
from sureops._shared.detect import PRIORS_NAMES, flatten_ratios
from sureops.numpy._kernels import Array, kernels

__all__ = [
    "batched_nms",
    "box_iou",
    "gather",
    "match_priors",
    "multibox_loss",
    "nms",
    "ssd_detect",
    "ssd_priors",
]


def ssd_priors(
    image_size: float,
    feature_maps: Sequence[int],
    steps: Sequence[float],
    min_sizes: Sequence[float],
    max_sizes: Sequence[float],
    aspect_ratios: Sequence[Sequence[float]],
    clip: bool = True,
) -> Array:
    """Return SSD's priors as float32 rows (cx, cy, w, h). Each list has an entry per level."""
    levels = (feature_maps, steps, min_sizes, max_sizes)
    ratios = flatten_ratios(PRIORS_NAMES, aspect_ratios)
    priors: Array = kernels.ssd_priors(PRIORS_NAMES, image_size, *levels, *ratios, clip, True)
    return priors


def box_iou(boxes1: ArrayLike, boxes2: ArrayLike) -> Array:
    """Return the (N, M) intersections over union of two sets of (x1, y1, x2, y2)."""
    iou: Array = kernels.box_iou("box_iou", boxes1, boxes2, True)
    return iou


def match_priors(
    boxes: ArrayLike,
    labels: ArrayLike,
    priors: ArrayLike,
    overlap_threshold: float = 0.5,
    variances: Sequence[float] = (0.1, 0.2),
) -> tuple[Array, Array]:
    """Return each prior's encoded box and its class: the label + 1, or 0 for background."""
    offsets, classes = kernels.match_priors(
        "match_priors", boxes, labels, priors, overlap_threshold, variances, True, True
    )
    return offsets, classes


def multibox_loss(
    loc: ArrayLike,
    conf: ArrayLike,
    priors: ArrayLike,
    targets: Sequence[ArrayLike],
    overlap_threshold: float = 0.5,
    neg_pos_ratio: float = 3,
    variances: Sequence[float] = (0.1, 0.2),
    *,
    check_finite: bool = True,
) -> tuple[Array, Array]:
    """Return SSD's location and confidence losses. Labels start at 0, without the background."""
    settings = (variances, overlap_threshold, neg_pos_ratio, check_finite)
    loc_loss, conf_loss, _ = kernels.multibox_loss(
        "multibox_loss", loc, conf, priors, targets, *settings, True, True, False
    )
    return loc_loss, conf_loss


def ssd_detect(
    loc: ArrayLike,
    scores: ArrayLike,
    priors: ArrayLike,
    top_k: int = 200,
    conf_threshold: float = 0.01,
    nms_threshold: float = 0.45,
    variances: Sequence[float] = (0.1, 0.2),
) -> Array:
    """Return (images, classes, top_k, 5) rows of score and box, best first, then zeros."""
    detections: Array = kernels.ssd_detect(
        "ssd_detect", loc, scores, priors, top_k, conf_threshold, nms_threshold, variances, True
    )
    return detections


def nms(boxes: ArrayLike, scores: ArrayLike, iou_threshold: float) -> Array:
    """Return the indices of the boxes that no better kept box overlaps too much, best first."""
    keep: Array = kernels.nms("nms", boxes, scores, None, iou_threshold, True)
    return keep


def batched_nms(
    boxes: ArrayLike, scores: ArrayLike, idxs: ArrayLike, iou_threshold: float
) -> Array:
    """Like `nms`, but only boxes with equal `idxs` suppress each other."""
    if idxs is None:
        raise InputError("batched_nms: idxs is needed, but was not given")
    keep: Array = kernels.nms("batched_nms", boxes, scores, idxs, iou_threshold, True)
    return keep


def gather(input: ArrayLike, dim: int, index: ArrayLike) -> Array:
    """Return the elements that `index` names along `dim`, by the rules of torch.gather."""
    result: Array = kernels.gather("gather src=input", input, dim, index, True)
    return result
