"""SSD, non-maximum suppression and gather. docs/operators/detect.md gives their rules."""

from sureops.numpy._targets import TargetProblem, check_targets
from sureops.torch._detect.functions import (
    batched_nms,
    box_iou,
    gather,
    match_priors,
    multibox_loss,
    nms,
    ssd_detect,
    ssd_priors,
)
from sureops.torch._detect.modules import Detect, MultiBoxLoss, PriorBox

__all__ = [
    "Detect",
    "MultiBoxLoss",
    "PriorBox",
    "TargetProblem",
    "batched_nms",
    "box_iou",
    "check_targets",
    "gather",
    "match_priors",
    "multibox_loss",
    "nms",
    "ssd_detect",
    "ssd_priors",
]
