"""The public functions."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._shared.detect import PRIORS_NAMES, flatten_ratios
from sureops.torch._detect import operators
from sureops.torch._script import scriptable


def target_list(names: str, targets: Any) -> list[Tensor]:
    if isinstance(targets, (list, tuple)):
        return list(targets)
    if isinstance(targets, Tensor) and targets.dim() == 3:
        return list(targets.unbind())
    shown = f"of type {type(targets).__name__}"
    if isinstance(targets, Tensor):
        shown = f"one tensor of shape {tuple(targets.shape)}"
    raise refusal(names, f"targets is {shown}; expected a list of (boxes, 5), one for each image")


def ssd_priors(
    image_size: float,
    feature_maps: Sequence[int],
    steps: Sequence[float],
    min_sizes: Sequence[float],
    max_sizes: Sequence[float],
    aspect_ratios: Sequence[Sequence[float]],
    clip: bool = True,
) -> Tensor:
    """Return SSD's priors as float32 rows (cx, cy, w, h). Each list has an entry per level."""
    levels = (feature_maps, steps, min_sizes, max_sizes)
    ratios = flatten_ratios(PRIORS_NAMES, aspect_ratios)
    priors: Tensor = operators.priors(
        PRIORS_NAMES, torch.empty(0), image_size, *levels, *ratios, clip
    )
    return priors


@scriptable
def box_iou(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """Return the (N, M) intersections over union of two sets of (x1, y1, x2, y2)."""
    iou: Tensor = operators.iou("box_iou", boxes1, boxes2)
    return iou


def match_priors(
    boxes: Tensor,
    labels: Tensor,
    priors: Tensor,
    overlap_threshold: float = 0.5,
    variances: Sequence[float] = (0.1, 0.2),
) -> tuple[Tensor, Tensor]:
    """Return each prior's encoded box and its class: the label + 1, or 0 for background."""
    offsets, classes = operators.match(
        "match_priors", boxes, labels, priors, overlap_threshold, variances
    )
    return offsets, classes


def multibox_loss(
    loc: Tensor,
    conf: Tensor,
    priors: Tensor,
    targets: Sequence[Tensor],
    overlap_threshold: float = 0.5,
    neg_pos_ratio: float = 3,
    variances: Sequence[float] = (0.1, 0.2),
    *,
    check_finite: bool = True,
) -> tuple[Tensor, Tensor]:
    """Return SSD's location and confidence losses.

    `loc` is (B, P, 4) and `conf` holds logits (B, P, C). Each image's target has rows
    (x1, y1, x2, y2, label); labels start at 0, without the background. With `check_finite=False`,
    NaN or infinite predictions give NaN losses and gradients instead of an error.
    """
    names = "multibox_loss"
    settings = (variances, overlap_threshold, neg_pos_ratio, check_finite)
    loc_loss, conf_loss, _ = operators.loss(
        names, loc, conf, priors, target_list(names, targets), *settings
    )
    return loc_loss, conf_loss


def ssd_detect(
    loc: Tensor,
    scores: Tensor,
    priors: Tensor,
    top_k: int = 200,
    conf_threshold: float = 0.01,
    nms_threshold: float = 0.45,
    variances: Sequence[float] = (0.1, 0.2),
) -> Tensor:
    """Return (B, C, top_k, 5) rows of score and box for each class, best first, then zeros."""
    detections: Tensor = operators.detect(
        "ssd_detect", loc, scores, priors, top_k, conf_threshold, nms_threshold, variances
    )
    return detections


@scriptable
def nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Return the indices of the boxes that no better kept box overlaps too much, best first."""
    keep: Tensor = operators.suppress("nms", boxes, scores, None, iou_threshold)
    return keep


@scriptable
def batched_nms(boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float) -> Tensor:
    """Like `nms`, but only boxes with equal `idxs` suppress each other."""
    if idxs is None:
        raise refusal("batched_nms", "idxs is needed, but was not given")
    keep: Tensor = operators.suppress("batched_nms", boxes, scores, idxs, iou_threshold)
    return keep


@scriptable
def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Like torch.gather, but a bad index is an ordinary error on every device."""
    names = "gather src=input"
    if isinstance(input, Tensor) and isinstance(index, Tensor) and input.ndim == index.ndim == 0:
        result: Tensor = operators.take(names, input[None], dim, index[None])[0]
    else:
        result = operators.take(names, input, dim, index)
    return result
