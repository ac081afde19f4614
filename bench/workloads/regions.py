"""RoIAlign, RoIPool, NMS in whole pixels and the focal loss, against torchvision."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import Contest, Workload, peer, timed, with_backward


def proposals(count: int, height: int, width: int) -> Tensor:
    """Sides from a fiftieth to a third of the image's height."""
    sides = height / 50 * 16 ** torch.rand(count, 2)
    low = torch.rand(count, 2) * (torch.tensor([width, height]) - sides)
    return torch.cat([low, low + sides], 1)


def pooling(
    name: str,
    count: int = 512,
    shape: tuple[int, int, int] = (256, 200, 336),
    bins: int = 7,
    *,
    backward: bool = True,
    layout: torch.memory_format = torch.contiguous_format,
    **options: Any,
) -> Contest:
    input = torch.randn(1, *shape).contiguous(memory_format=layout)
    rois = torch.cat([torch.zeros(count, 1), proposals(count, *shape[1:])], 1)

    def call(module: Any) -> Any:
        return timed(
            backward, partial(getattr(module, name), boxes=rois, output_size=bins, **options), input
        )

    torchvision = peer("torchvision.ops")
    return Contest(call(ops), {"torchvision": torchvision and call(torchvision)})


def suppression(count: int) -> Contest:
    boxes, scores = proposals(count, 800, 1333).round(), torch.randperm(count).float()
    torchvision = peer("torchvision.ops")

    def rival() -> Any:
        return torchvision.nms(boxes + torch.tensor([0, 0, 1, 1]), scores, 0.701).sort().values

    ours = partial(ops.pixel_nms, boxes, scores, 0.701, order="index")
    return Contest(ours, {"torchvision": torchvision and rival})


def focal_loss(rows: int, classes: int, *, dense: bool = False, gamma: float = 2) -> Contest:
    logits, targets = torch.randn(rows, classes) - 3, torch.randint(classes + 1, (rows,))
    one_hot = (targets[:, None] == torch.arange(classes)).float()
    function = ops.sigmoid_focal_loss if dense else ops.class_focal_loss
    torchvision = peer("torchvision.ops")

    def call(loss: Any, given: Tensor) -> Any:
        return with_backward(partial(loss, targets=given, gamma=gamma, reduction="sum"), logits)

    rival = torchvision and call(torchvision.sigmoid_focal_loss, one_hot)
    return Contest(call(function, one_hot if dense else targets), {"torchvision": rival})


def align(title: str, *args: Any, target: float | None = None, **options: Any) -> Workload:
    options.setdefault("sampling_ratio", 2)
    return Workload(f"roi_align, {title}", partial(pooling, "roi_align", *args, **options), target)


C4 = (1024, 38, 50)

WORKLOADS = [
    align("512 boxes on (256, 200, 336), with backward", target=10),
    align("1,000 boxes", 1000, backward=False),
    align("channels-last, with backward", layout=torch.channels_last),
    align("4 boxes", 4, backward=False),
    align("128 boxes to 14 x 14, with backward", 128, bins=14),
    align("128 boxes on (1024, 38, 50), with backward", 128, C4, 14, sampling_ratio=0),
    align("64 masks from (1, 800, 1333)", 64, (1, 800, 1333), 28, backward=False, sampling_ratio=0),
    align("3 channels, with backward", 512, (3, 200, 336)),
    Workload(
        "roi_pool, 128 boxes on (1024, 38, 50), with backward",
        partial(pooling, "roi_pool", 128, C4),
    ),
    Workload(
        "roi_pool, one channel", partial(pooling, "roi_pool", 64, (1, 800, 1333), backward=False)
    ),
    Workload("pixel_nms, 2,000 boxes", partial(suppression, 2000)),
    Workload("pixel_nms, 12,000 boxes", partial(suppression, 12000)),
    Workload("class_focal_loss, 100,000 x 80, with backward", partial(focal_loss, 100_000, 80)),
    Workload("class_focal_loss, one class, with backward", partial(focal_loss, 1_000_000, 1)),
    Workload(
        "sigmoid_focal_loss, gamma 1.5, with backward",
        partial(focal_loss, 20_000, 80, dense=True, gamma=1.5),
    ),
]
