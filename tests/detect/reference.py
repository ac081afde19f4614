"""The family's rules in plain PyTorch, and inputs for them."""

import math

import torch
from torch.nn import functional

import sureops.torch as ops

SSD300 = {
    "min_dim": 300,
    "feature_maps": [38, 19, 10, 5, 3, 1],
    "steps": [8, 16, 32, 64, 100, 300],
    "min_sizes": [30, 60, 111, 162, 213, 264],
    "max_sizes": [60, 111, 162, 213, 264, 315],
    "aspect_ratios": [[2], [2, 3], [2, 3], [2, 3], [2], [2]],
    "clip": True,
}


def small_priors(side=9):
    return ops.ssd_priors(
        90, [side, 3, 1], [90 / side, 30, 90], *[[15, 40, 70]] * 2, [[2], [3], []]
    )


def random_boxes(count, *, extent=1.0, size=0.3, dtype=torch.float32):
    low = torch.rand(count, 2, dtype=dtype) * extent
    return torch.cat([low, low + (0.1 + torch.rand(count, 2, dtype=dtype)) * size], 1)


def loss_inputs(counts=(3, 0, 5), classes=5, *, side=9, dtype=torch.float32):
    priors = small_priors(side)
    loc = torch.randn(len(counts), len(priors), 4, dtype=dtype)
    conf = torch.randn(len(counts), len(priors), classes, dtype=dtype) * 2
    targets = [
        torch.cat([random_boxes(n, extent=0.7), torch.randint(classes - 1, (n, 1))], 1)
        for n in counts
    ]
    return loc, conf, priors, targets


def iou(a, b):
    low, high = torch.max(a[:, None, :2], b[:, :2]), torch.min(a[:, None, 2:], b[:, 2:])
    shared = (high - low).clamp(min=0).prod(2)
    area_a, area_b = (a[:, 2:] - a[:, :2]).prod(1), (b[:, 2:] - b[:, :2]).prod(1)
    return shared / ((area_a[:, None] + area_b) - shared)


def match(boxes, labels, priors, threshold=0.5, variances=(0.1, 0.2)):
    priors = priors.to(boxes.dtype)
    if not len(boxes):
        return torch.zeros_like(priors), torch.zeros(len(priors), dtype=torch.int64)
    centre, size = priors[:, :2], priors[:, 2:]
    overlaps = iou(boxes, torch.cat([centre - size / 2, centre + size / 2], 1))
    chosen, positive = overlaps.argmax(0), overlaps.amax(0) >= threshold
    for box, prior in enumerate(overlaps.argmax(1)):
        chosen[prior], positive[prior] = box, True
    low, high = boxes[chosen, :2], boxes[chosen, 2:]
    shifts = ((low + high) / 2 - centre) / (variances[0] * size)
    offsets = torch.cat([shifts, ((high - low) / size).log() / variances[1]], 1)
    return offsets, torch.where(positive, labels[chosen].long() + 1, 0)


def loss(loc, conf, priors, targets, threshold=0.5, ratio=3):
    loc_sum, conf_sum, total = loc.sum() * 0, conf.sum() * 0, 0
    for image, target in enumerate(targets):
        target = target.to(loc.dtype)
        offsets, classes = match(target[:, :4], target[:, 4], priors, threshold)
        positive, count = classes > 0, int((classes > 0).sum())
        entropy = functional.cross_entropy(conf[image], classes, reduction="none")
        hardest = entropy[~positive].sort(descending=True, stable=True).values
        conf_sum = conf_sum + entropy[positive].sum() + hardest[: math.ceil(ratio * count)].sum()
        loc_sum = loc_sum + functional.smooth_l1_loss(
            loc[image, positive], offsets[positive], reduction="sum"
        )
        total += count
    return loc_sum / max(total, 1), conf_sum / max(total, 1)


def nms(boxes, scores, threshold, idxs=None):
    overlaps, areas = iou(boxes, boxes), (boxes[:, 2:] - boxes[:, :2]).prod(1)
    if areas.isinf().any():
        wide = iou(boxes.double(), boxes.double()).to(boxes.dtype)
        overlaps = wide.where(areas.isinf()[:, None] | areas.isinf(), overlaps)
    strikes = overlaps > threshold
    if idxs is not None:
        strikes &= idxs[:, None] == idxs
    strikes, keep = strikes.numpy(), []
    struck = torch.zeros(len(boxes), dtype=torch.bool).numpy()
    for i in scores.argsort(descending=True, stable=True).tolist():
        if not struck[i]:
            keep.append(i)
            struck |= strikes[i]
    return torch.tensor(keep, dtype=torch.int64)


def detect(loc, scores, priors, top_k=200, least=0.01, threshold=0.45):
    priors = priors.to(loc.dtype)
    size = priors[:, 2:] * (loc[..., 2:] * 0.2).exp()
    low = (priors[:, :2] + loc[..., :2] * 0.1 * priors[:, 2:]) - size / 2
    boxes = torch.cat([low, low + size], 2)
    out = loc.new_zeros(len(loc), scores.shape[2], top_k, 5)
    for image in range(len(loc)):
        for c in range(1, scores.shape[2]):
            column = scores[image, :, c]
            best = column.argsort(descending=True, stable=True)[:top_k]
            best = best[column[best] > least]
            best = best[nms(boxes[image, best], column[best], threshold)]
            out[image, c, : len(best)] = torch.cat([column[best, None], boxes[image, best]], 1)
    return out
