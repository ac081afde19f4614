"""SSD, non-maximum suppression and gather. docs/operators/detect.md gives their rules."""

from collections.abc import Sequence
from typing import Any

from sureops._errors import refusal

from ..backend import Array, NewArray, is_tensor, public
from . import operators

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


def target_list(names: str, targets: Any) -> Any:
    """Let one array stand for the targets of images that have equally many boxes."""
    if isinstance(targets, (list, tuple)) or getattr(targets, "ndim", None) == 3:
        return list(targets)
    shown = f"of type {type(targets).__name__}"
    if hasattr(targets, "shape"):
        if getattr(targets, "dtype", None) == object:  # noqa: E721
            return list(targets)
        shown = f"one {'tensor' if is_tensor(targets) else 'array'} of shape {tuple(targets.shape)}"
    raise refusal(names, f"targets is {shown}; expected a list of (boxes, 5), one for each image")


def make_priors(
    names: str,
    image_size: float,
    feature_maps: Sequence[int],
    steps: Sequence[float],
    min_sizes: Sequence[float],
    max_sizes: Sequence[float],
    aspect_ratios: Any,
    clip: bool,
) -> Any:
    try:
        levels = [[float(ratio) for ratio in level] for level in aspect_ratios]
    except (TypeError, ValueError, OverflowError):
        raise refusal(
            names,
            f"aspect_ratios is {aspect_ratios!r:.60}; expected a list of numbers for each level, "
            "such as [[2], [2, 3], []]",
        ) from None
    return operators.ssd_priors(
        names,
        image_size=image_size,
        feature_maps=feature_maps,
        steps=steps,
        min_sizes=min_sizes,
        max_sizes=max_sizes,
        ratio_counts=[len(level) for level in levels],
        aspect_ratios=[ratio for level in levels for ratio in level],
        clip=clip,
    )


@public
def ssd_priors(
    image_size: float,
    feature_maps: Sequence[int],
    steps: Sequence[float],
    min_sizes: Sequence[float],
    max_sizes: Sequence[float],
    aspect_ratios: Sequence[Sequence[float]],
    clip: bool = True,
) -> NewArray:
    """Return SSD's priors as float32 rows (cx, cy, w, h). Each list has an entry per level."""
    names = "ssd_priors ratio_counts=aspect_ratios"
    levels = feature_maps, steps, min_sizes, max_sizes
    return make_priors(names, image_size, *levels, aspect_ratios, clip)


@public
def box_iou(boxes1: Array, boxes2: Array) -> Array:
    """Return the (N, M) intersections over union of two sets of (x1, y1, x2, y2)."""
    return operators.box_iou("box_iou", boxes1, boxes2)


@public
def match_priors(
    boxes: Array,
    labels: Array,
    priors: Array,
    overlap_threshold: float = 0.5,
    variances: Sequence[float] = (0.1, 0.2),
) -> tuple[Array, Array]:
    """Return each prior's encoded box and its class: the label + 1, or 0 for background."""
    return operators.match_priors(
        "match_priors", boxes, labels, priors, overlap_threshold, variances
    )


@public
def multibox_loss(
    loc: Array,
    conf: Array,
    priors: Array,
    targets: Sequence[Array],
    overlap_threshold: float = 0.5,
    neg_pos_ratio: float = 3,
    variances: Sequence[float] = (0.1, 0.2),
    *,
    check_finite: bool = True,
) -> tuple[Array, Array]:
    """Return SSD's location and confidence losses.

    `loc` is (B, P, 4) and `conf` holds logits (B, P, C). Each image's target has rows
    (x1, y1, x2, y2, label); labels start at 0, without the background. With `check_finite=False`,
    NaN or infinite predictions give NaN losses and gradients instead of an error.
    """
    names = "multibox_loss"
    loc_loss, conf_loss, _ = operators.multibox_loss(
        *(names, loc, conf, priors, target_list(names, targets)),
        *(variances, overlap_threshold, neg_pos_ratio, check_finite),
    )
    return loc_loss, conf_loss


@public
def ssd_detect(
    loc: Array,
    scores: Array,
    priors: Array,
    top_k: int = 200,
    conf_threshold: float = 0.01,
    nms_threshold: float = 0.45,
    variances: Sequence[float] = (0.1, 0.2),
) -> Array:
    """Return (B, C, top_k, 5) rows of score and box for each class, best first, then zeros."""
    return operators.ssd_detect(
        "ssd_detect", loc, scores, priors, top_k, conf_threshold, nms_threshold, variances
    )


@public
def nms(boxes: Array, scores: Array, iou_threshold: float) -> Array:
    """Return the indices of the boxes that no better kept box overlaps too much, best first."""
    return operators.nms("nms", boxes, scores, iou_threshold=iou_threshold)


@public
def batched_nms(boxes: Array, scores: Array, idxs: Array, iou_threshold: float) -> Array:
    """Like `nms`, but only boxes with equal `idxs` suppress each other."""
    if idxs is None:
        raise refusal("batched_nms", "idxs is needed, but was not given")
    return operators.nms("batched_nms", boxes, scores, idxs, iou_threshold)


@public
def gather(input: Array, dim: int, index: Array) -> Array:
    """Like torch.gather, but a bad index is an ordinary error on every device."""
    names = "gather src=input"
    if is_tensor(input) and is_tensor(index) and input.ndim == index.ndim == 0:
        return operators.gather(names, input[None], dim, index[None])[0]
    return operators.gather(names, input, dim, index)
