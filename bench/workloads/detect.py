"""Suppression and SSD, beside torchvision and vectorised PyTorch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

import sureops.torch as ops
from bench.harness import Contest, Workload, close, peer, timed, with_backward

_BIG = torch.tensor([0, 0, 20, 20])


def _priors() -> Tensor:
    sides, steps = [38, 19, 10, 5, 3, 1], [8, 16, 32, 64, 100, 300]
    sizes, ratios = [30, 60, 111, 162, 213, 264, 315], [[2], [2, 3], [2, 3], [2, 3], [2], [2]]
    priors: Tensor = ops.ssd_priors(300, sides, steps, sizes[:-1], sizes[1:], ratios)
    return priors


def torchvision_call(name: str, *args: Any) -> Callable[[], Any] | None:
    module = peer("torchvision.ops")
    return partial(getattr(module, name), *args) if module else None


def _decode(loc: Tensor, priors: Tensor) -> Tensor:
    size = priors[:, 2:] * (loc[..., 2:] * 0.2).exp()
    low = priors[:, :2] + loc[..., :2] * 0.1 * priors[:, 2:] - size / 2
    return torch.cat([low, low + size], -1)


def random_boxes(count: int, extent: float, size: float) -> Tensor:
    low = torch.rand(count, 2) * extent
    return torch.cat([low, low + (0.1 + 0.9 * torch.rand(count, 2)) * size], 1)


def scattered(count: int) -> Tensor:
    return random_boxes(count, count**0.5, 2)


def _on_a_line(count: int) -> Tensor:
    return random_boxes(count, count, 2) * torch.tensor([1, 0, 1, 0]) + torch.tensor([0, 0, 0, 1])


def _ssd_boxes(count: int) -> Tensor:
    return _decode(torch.randn(count, 4), _priors())


def suppression(boxes: Tensor, scores: Tensor, threshold: float, groups: int) -> Contest:
    idxs = [torch.randint(groups, scores.shape)] if groups else []
    name, args = "batched_nms" if groups else "nms", (boxes, scores, *idxs, threshold)
    return Contest(
        partial(getattr(ops, name), *args), {"torchvision": torchvision_call(name, *args)}
    )


def nms(make: Callable[[int], Tensor], count: int, groups: int = 0) -> Contest:
    return suppression(make(count), torch.randperm(count) / count, 0.45, groups)


def nms_growth(make: Callable[[int], Tensor]) -> Contest:
    large, small = (partial(ops.nms, make(n), torch.rand(n), 0.45) for n in (100_000, 10_000))
    return Contest(large, limits={"a tenth of the boxes": small})


def _match(targets: list[Tensor], priors: Tensor) -> tuple[Tensor, Tensor]:
    """All images at once, padded with empty boxes."""
    rows = pad_sequence(targets, batch_first=True)
    centre, size = priors[:, :2], priors[:, 2:]
    x1, y1, x2, y2 = torch.cat([centre - size / 2, centre + size / 2], 1).T.contiguous()
    left, top, right, bottom, _ = rows[..., None].unbind(2)
    shared = (right.minimum(x2) - left.maximum(x1)).clamp_(min=0)
    shared *= (bottom.minimum(y2) - top.maximum(y1)).clamp_(min=0)
    iou = shared / ((right - left) * (bottom - top) + (x2 - x1) * (y2 - y1) - shared)
    best, chosen = iou.max(1)
    numbers = torch.arange(rows.shape[1], device=rows.device).where(
        right[..., 0] > left[..., 0], -1
    )
    claims = torch.full_like(chosen, -1).scatter_reduce_(1, iou.argmax(2), numbers, "amax")
    matched = rows.gather(1, claims.where(claims >= 0, chosen)[..., None].expand(-1, -1, 5))
    return matched, (matched[..., 4].long() + 1) * ((best >= 0.5) | (claims >= 0))


def _encode(boxes: Tensor, priors: Tensor) -> Tensor:
    shift = ((boxes[:, :2] + boxes[:, 2:4]) / 2 - priors[:, :2]) / (0.1 * priors[:, 2:])
    return torch.cat([shift, ((boxes[:, 2:4] - boxes[:, :2]) / priors[:, 2:]).log() / 0.2], 1)


def _plain_loss(loc: Tensor, conf: Tensor, priors: Tensor, targets: list[Tensor]) -> Tensor:
    """Ranks without a graph, so that the backward pass sees only the selected rows."""
    real = torch.promote_types(loc.dtype, torch.float32)
    with torch.no_grad():
        matched, classes = _match([target.to(real) for target in targets], priors.to(real))
        positive = classes > 0
        wanted = 3 * positive.sum(1, keepdim=True)
        background = (-conf.to(real).log_softmax(2)[..., 0]).masked_fill_(positive, -1)
        hardest = background.topk(min(int(wanted.max()), len(priors))).indices
        taken = torch.arange(hardest.shape[1], device=loc.device) < wanted
        selected = torch.zeros_like(positive).scatter_(1, hardest, taken) | positive
        offsets = _encode(matched[positive], priors.expand_as(loc)[positive])
    total = functional.smooth_l1_loss(loc[positive].to(real), offsets, reduction="sum")
    entropy = functional.cross_entropy(conf[selected].to(real), classes[selected], reduction="sum")
    return (total + entropy) / len(offsets)


def _targets(images: int, boxes: int, classes: int) -> list[Tensor]:
    counts = torch.randint(1, 2 * boxes, (images,)).tolist()
    return [
        torch.cat([random_boxes(n, 0.6, 0.4), torch.randint(classes - 1, (n, 1))], 1)
        for n in counts
    ]


def loss(
    images: int = 32,
    classes: int = 21,
    boxes: int = 5,
    dtype: torch.dtype = torch.float32,
    transposed: bool = False,
) -> Contest:
    priors, targets = _priors(), _targets(images, boxes, classes)
    loc, conf = (torch.randn(images, len(priors), n).to(dtype) for n in (4, classes))
    conf = conf.mT.contiguous().mT if transposed else conf

    def ours(loc: Tensor, conf: Tensor) -> Tensor:
        return torch.add(*ops.multibox_loss(loc, conf, priors, targets))

    plain = with_backward(partial(_plain_loss, priors=priors, targets=targets), loc, conf)
    return Contest(with_backward(ours, loc, conf), {"PyTorch": plain})


def match(boxes: int) -> Contest:
    priors, rows = _priors(), torch.cat([random_boxes(boxes, 0.6, 0.4), torch.zeros(boxes, 1)], 1)

    def plain() -> tuple[Tensor, Tensor]:
        matched, classes = _match([rows], priors)
        return _encode(matched[0], priors), classes[0]

    return Contest(partial(ops.match_priors, rows[:, :4], rows[:, 4], priors), {"PyTorch": plain})


def _plain_detect(loc: Tensor, scores: Tensor, priors: Tensor) -> Tensor:
    suppress, boxes = peer("torchvision.ops").nms, _decode(loc, priors)
    best, rows = scores.mT[:, 1:].contiguous().topk(200)
    counts = (best > 0.01).sum(2).tolist()
    out = loc.new_zeros(len(loc), scores.shape[2], 200, 5)
    for image, image_counts in enumerate(counts):
        for c, count in enumerate(image_counts):
            if count:
                candidates, values = boxes[image, rows[image, c, :count]], best[image, c, :count]
                keep = suppress(candidates, values, 0.45)
                out[image, c + 1, : len(keep), 0] = values[keep]
                out[image, c + 1, : len(keep), 1:] = candidates[keep]
    return out


def _same_up_to_ties(ours: Tensor, theirs: Tensor) -> None:
    """topk puts equal scores in any order."""
    close(ours.sort(2).values, theirs.sort(2).values)


def detect(images: int = 8, classes: int = 21, background: float = 0) -> Contest:
    priors = _priors()
    logits = torch.randn(images, len(priors), classes)
    logits[..., 0] += background
    args = (torch.randn(images, len(priors), 4), logits.softmax(2), priors)
    plain = partial(_plain_detect, *args) if peer("torchvision.ops") else None
    return Contest(
        partial(ops.ssd_detect, *args), {"PyTorch, torchvision": plain}, _same_up_to_ties
    )


def iou(rows: int, columns: int, backward: bool = False) -> Contest:
    boxes, module = (
        (random_boxes(rows, 1, 0.5), random_boxes(columns, 1, 0.5)),
        peer("torchvision.ops"),
    )
    rival = timed(backward, module.box_iou, *boxes) if module else None
    return Contest(timed(backward, ops.box_iou, *boxes), {"torchvision": rival})


def gather(shape: tuple[int, ...], dim: int, count: int, backward: bool = False) -> Contest:
    values, sizes = torch.randn(shape), [*shape[:dim], count, *shape[dim + 1 :]]
    index = torch.randint(shape[dim], sizes)
    ours, theirs = (
        timed(backward, partial(f, dim=dim, index=index), values)
        for f in (ops.gather, torch.gather)
    )
    return Contest(ours, {"torch.gather": theirs})


WORKLOADS = [
    Workload("nms, 8,732 SSD boxes at 0.45", partial(nms, _ssd_boxes, 8732), 10),
    Workload("nms, 8,732 crowded boxes", partial(nms, lambda n: random_boxes(n, 1, 0.4), 8732), 10),
    Workload("nms, 100,000 scattered against 10,000", partial(nms_growth, scattered), 1 / 20),
    Workload("multibox_loss with backward, (32, 8732, 21)", loss, 5),
    Workload("ssd_detect, (8, 8732, 21)", detect, 5),
    Workload("nms, 100,000 on a line against 10,000", partial(nms_growth, _on_a_line), 1 / 20),
    Workload(
        "nms, 100,000 coincident against 10,000",
        partial(nms_growth, lambda n: scattered(1).repeat(n, 1)),
        1 / 20,
    ),
    Workload("nms, 100 boxes", partial(nms, lambda n: random_boxes(n, 1, 0.4), 100)),
    Workload("nms, 1,000 boxes", partial(nms, lambda n: random_boxes(n, 1, 0.4), 1000)),
    Workload("nms, 2,000 scattered boxes", partial(nms, scattered, 2000)),
    Workload(
        "nms, 8,732 around one object", partial(nms, lambda n: random_boxes(n, 1, 1) + _BIG, 8732)
    ),
    Workload("batched_nms, 8,732 boxes in 80 groups", partial(nms, _ssd_boxes, 8732, 80)),
    Workload("multibox_loss with backward, one image", partial(loss, images=1)),
    Workload("multibox_loss with backward, 2 classes", partial(loss, classes=2)),
    Workload("multibox_loss with backward, (8, 8732, 201)", partial(loss, 8, 201)),
    Workload("multibox_loss with backward, 50 boxes an image", partial(loss, 8, boxes=50)),
    Workload("multibox_loss with backward, bfloat16", partial(loss, dtype=torch.bfloat16)),
    Workload("multibox_loss with backward, float64", partial(loss, 8, dtype=torch.float64)),
    Workload("multibox_loss with backward, transposed", partial(loss, 8, transposed=True)),
    Workload("ssd_detect, one image", partial(detect, 1)),
    Workload("ssd_detect, mostly background", partial(detect, background=9)),
    Workload("ssd_detect, (2, 8732, 81)", partial(detect, 2, 81)),
    Workload("match_priors, 14 boxes", partial(match, 14)),
    Workload("box_iou, 14 x 8,732", partial(iou, 14, 8732)),
    Workload("box_iou, 8,732 x 3", partial(iou, 8732, 3)),
    Workload("box_iou with backward, 1,000 x 1,000", partial(iou, 1000, 1000, True)),
    Workload("gather, one of 21 classes", partial(gather, (279_424, 21), 1, 1)),
    Workload("gather with backward, one of 21 classes", partial(gather, (279_424, 21), 1, 1, True)),
    Workload("gather with backward, 5 of 1,000 classes", partial(gather, (4000, 1000), 1, 5, True)),
    Workload("gather with backward, 16 of 64 rows", partial(gather, (64, 9000), 0, 16, True)),
    Workload("gather, along rows of 1,000", partial(gather, (1000, 1000), 1, 1000)),
    Workload("gather with backward, down 64 columns", partial(gather, (9000, 64), 0, 9000, True)),
]
