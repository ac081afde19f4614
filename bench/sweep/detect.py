"""Box operators over counts, crowding, thresholds and dtypes, beside torchvision and PyTorch."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import Contest, Workload
from bench.workloads.detect import (
    detect,
    gather,
    iou,
    loss,
    match,
    random_boxes,
    scattered,
    suppression,
    torchvision_call,
)


def _strips(count: int) -> Tensor:
    """Long thin boxes, half of them upright, so that their bounds all cross."""
    boxes = random_boxes(count, 1, 1 / count)
    boxes[::2, 0], boxes[::2, 2], boxes[1::2, 1], boxes[1::2, 3] = 0, 1, 0, 1
    return boxes


def _nested(count: int) -> Tensor:
    return torch.rand(count, 1).mul(20).exp() * torch.tensor([-1, -1, 1, 1])


def _one_outlier(count: int) -> Tensor:
    return torch.cat([scattered(count - 1), torch.tensor([[0, 0, 1e30, 1e30]])])


CROWDS: dict[str, Callable[[int], Tensor]] = {
    "crowded": lambda n: random_boxes(n, 1, 0.4),
    "scattered": scattered,
    "coincident": lambda n: scattered(1).repeat(n, 1),
    "around one object": lambda n: random_boxes(n, 1, 1) + torch.tensor([0, 0, 20, 20]),
    "crossing strips": _strips,
    "nested": _nested,
    "empty": lambda n: torch.rand(n, 2).repeat(1, 2),
    "with one huge": _one_outlier,
}


def nms(
    crowd: str,
    count: int,
    threshold: float = 0.45,
    groups: int = 0,
    dtype: torch.dtype = torch.float32,
    ranked: bool = False,
) -> Contest:
    scores = (torch.arange(count).flip(0) if ranked else torch.randperm(count)) / count
    return suppression(CROWDS[crowd](count).to(dtype), scores.to(dtype), threshold, groups)


def batched_iou(images: int, count: int) -> Contest:
    boxes = random_boxes(2 * images * count, 1, 0.5).view(2, images, count, 4).unbind()
    return Contest(
        partial(ops.box_iou, *boxes), {"torchvision": torchvision_call("box_iou", *boxes)}
    )


_GATHERS = [
    ((100_000, 21), 1, 1),
    ((4000, 1000), 1, 5),
    ((64, 30_000), 1, 1),
    ((100, 100), 1, 100),
    ((1_000_000,), 0, 100),
    ((100,), 0, 300_000),
    ((8, 8732, 4), 1, 200),
    ((30_000, 2), 1, 2),
    ((4, 100_000), 0, 1),
]

WORKLOADS = [
    *(
        Workload(f"nms, {count:,} {crowd}", partial(nms, crowd, count))
        for crowd in CROWDS
        for count in (10, 600, 3000)
    ),
    *(
        Workload(f"nms, {count:,} {crowd}, ranked", partial(nms, crowd, count, ranked=True))
        for crowd in ("coincident", "around one object")
        for count in (3000, 100_000)
    ),
    *(
        Workload(f"nms, 3,000 crowded at {limit}", partial(nms, "crowded", 3000, limit))
        for limit in (-1, 0, 0.05, 0.95)
    ),
    Workload("nms, 3,000 crowded, float64", partial(nms, "crowded", 3000, dtype=torch.float64)),
    *(
        Workload(
            f"batched_nms, {count:,} {crowd} in {groups} groups",
            partial(nms, crowd, count, groups=groups),
        )
        for crowd in ("crowded", "around one object")
        for count, groups in [(20, 3), (900, 80), (5000, 2), (5000, 500)]
    ),
    *(
        Workload(f"box_iou{step}, {n:,} x {m:,}", partial(iou, n, m, bool(step)))
        for step in ("", " with backward")
        for n, m in [(1, 1), (1, 50_000), (50_000, 1), (20_000, 17), (300, 300)]
    ),
    *(
        Workload(f"box_iou, {b:,} batches of {n} x {n}", partial(batched_iou, b, n))
        for b, n in [(8, 100), (2000, 4)]
    ),
    *(Workload(f"match_priors, {n} targets", partial(match, n)) for n in (1, 100)),
    *(
        Workload(f"multibox_loss, {n} images, {c} classes, {g} boxes", partial(loss, n, c, g))
        for n, c, g in [(1, 2, 1), (1, 1000, 5), (2, 21, 200)]
    ),
    *(
        Workload(f"ssd_detect, {c} classes, background +{bias}", partial(detect, 1, c, bias))
        for c, bias in [(2, 0), (2, 20), (200, 20)]
    ),
    *(
        Workload(
            f"gather{step}, {count:,} along axis {dim} of {shape}",
            partial(gather, shape, dim, count, bool(step)),
        )
        for step in ("", " with backward")
        for shape, dim, count in _GATHERS
    ),
]
