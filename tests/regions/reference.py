"""The operators from their definitions, in plain Python and PyTorch, which gives the gradients."""

import math

import numpy as np
import torch
from torch.nn.functional import logsigmoid


def crowded_boxes(count, extent=24):
    """Whole numbers, with empty and inverted boxes. Scores are coarse, so that many are equal."""
    corners = torch.randint(extent, (count, 2)).double()
    boxes = torch.cat([corners, corners + torch.randint(-1, 9, (count, 2))], 1)
    return boxes, torch.randint(9, (count,)).double() / 8


def random_rois(count, images, height, width):
    """Some leave the map, and some are inverted."""
    sizes = torch.tensor([width, height], dtype=torch.float64)
    low = (torch.rand(count, 2, dtype=torch.float64) * 1.3 - 0.3) * sizes
    high = low + (torch.rand(count, 2, dtype=torch.float64) - 0.1) * sizes
    return torch.cat([torch.randint(images, (count, 1)), low, high], 1)


def _bin_weights(low, high, bins, size, scale, ratio, aligned):
    """Return (bins, size): the weight of each pixel of an axis in each bin."""
    start = low * scale - aligned / 2
    length = (high - low) * scale if aligned else max((high - low) * scale, 1)
    samples = ratio if ratio > 0 else math.ceil(length / bins)
    weights = [[0.0] * size for _ in range(bins)]
    for p in range(bins):
        for s in range(samples):
            position = start + p * (length / bins) + (s + 0.5) * (length / bins) / samples
            if -1 <= position <= size:
                pixel, fraction = divmod(min(max(position, 0), size - 1), 1)
                weights[p][int(pixel)] += (1 - fraction) / samples
                weights[p][min(int(pixel) + 1, size - 1)] += fraction / samples
    return torch.tensor(weights, dtype=torch.float64)


def roi_align(input, boxes, output_size, spatial_scale=1.0, sampling_ratio=-1, aligned=False):
    settings, results = (spatial_scale, sampling_ratio, aligned), []
    for image, x1, y1, x2, y2 in boxes.tolist():
        rows = _bin_weights(y1, y2, output_size[0], input.shape[2], *settings)
        columns = _bin_weights(x1, x2, output_size[1], input.shape[3], *settings)
        results.append(rows @ input[int(image)].double() @ columns.T)
    return torch.stack(results).to(input.dtype)


def _bin_samples(low, high, bins, size, scale, ratio, aligned):
    """Return (bins, samples, size): the weight of each pixel of an axis in each sample."""
    length = (high - low) * scale if aligned else max((high - low) * scale, 1)
    samples = ratio if ratio > 0 else max(math.ceil(length / bins), 0)
    steps = (torch.arange(bins * samples, dtype=torch.float64) + 0.5) / (bins * samples)
    positions = (low * scale - aligned / 2 + length * steps).view(bins, samples, 1)
    tents = (1 - (positions.clamp(0, size - 1) - torch.arange(size)).abs()).clamp(min=0)
    return tents * ((positions >= -1) & (positions <= size))


def roi_align_max(input, boxes, output_size, spatial_scale=1.0, sampling_ratio=-1, aligned=False):
    settings, results = (spatial_scale, sampling_ratio, aligned), []
    for image, x1, y1, x2, y2 in boxes.tolist():
        rows = _bin_samples(y1, y2, output_size[0], input.shape[2], *settings)
        columns = _bin_samples(x1, x2, output_size[1], input.shape[3], *settings)
        samples = torch.einsum("ish,chw,jtw->cijst", rows, input[int(image)].double(), columns)
        samples = samples.flatten(3)
        results.append(samples.max(3).values if samples.shape[3] else samples.sum(3))
    return torch.stack(results).to(input.dtype)


def _bin_pixels(low, high, bins, size, scale, rounded):
    if rounded:
        start, end = (int(math.copysign(abs(x * scale) + 0.5, x * scale)) for x in (low, high))
        step, inner = max(end - start + 1, 1) / bins, 0
    else:
        start, step, inner = 0, ((high + 1) * scale - low * scale) / bins, low * scale
    for p in range(bins):
        first, last = math.floor(p * step + inner), math.ceil((p + 1) * step + inner)
        yield range(max(start + first, 0), min(start + last, size) if step > 0 else 0)


def roi_pool(input, boxes, output_size, spatial_scale=1.0, *, rounded=True):
    (height, width), results = input.shape[2:], []
    for image, x1, y1, x2, y2 in boxes.tolist():
        planes = input[int(image)].flatten(1)
        for rows in _bin_pixels(y1, y2, output_size[0], height, spatial_scale, rounded):
            for columns in _bin_pixels(x1, x2, output_size[1], width, spatial_scale, rounded):
                values = planes[:, [y * width + x for y in rows for x in columns]]
                results.append(values.max(1).values if values.numel() else values.sum(1))
    return torch.stack(results).view(len(boxes), *output_size, -1).movedim(3, 1)


def pixel_nms(boxes, scores, iou_threshold, idxs=None):
    areas, kept = (boxes[:, 2:] - boxes[:, :2] + 1).prod(1), []
    for i in scores.argsort(descending=True, stable=True).tolist():
        rivals = [k for k in kept if idxs is None or idxs[k] == idxs[i]]
        sides = boxes[rivals, 2:].minimum(boxes[i, 2:]) - boxes[rivals, :2].maximum(boxes[i, :2])
        shared = (sides + 1).clamp(min=0).prod(1)
        if not (shared / (areas[rivals] + areas[i] - shared) > iou_threshold).any():
            kept.append(i)
    return kept


def box_overlaps(boxes1, boxes2, *, base="union", aligned=False, pixels=False):
    a, b = boxes1 if aligned else boxes1[:, None], boxes2
    sides = a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2]) + pixels
    shared = sides.clamp(min=0).prod(-1)
    first, second = ((x[..., 2:] - x[..., :2] + pixels).prod(-1) for x in (a, b))
    return shared / (first + second - shared if base == "union" else first).clamp(min=int(pixels))


def soft_nms(
    boxes, scores, iou_threshold=0.3, *, method="linear", sigma=0.5, min_score=0.001, pixels=False
):
    grown = boxes + torch.tensor([0, 0, 1, 1]) * pixels
    ious = box_overlaps(grown, grown).nan_to_num().clamp(min=0).numpy()
    factors = np.where(ious >= iou_threshold, (1 - ious) * (method == "linear"), 1)
    factors = np.exp(-(ious**2) / sigma) if method == "gaussian" else factors
    left, kept, scores = list(range(len(boxes))), [], scores.numpy().copy()
    while left:
        best = int(scores[left].argmax())
        left[0], left[best] = left[best], left[0]
        kept.append(left.pop(0))
        scores[left] *= factors[kept[-1], left]
        for i in np.flatnonzero(scores[left] < min_score):
            while i < len(left) and scores[left[i]] < min_score:
                left[i] = left[-1]
                left.pop()
    return torch.tensor(kept, dtype=torch.int64), torch.from_numpy(scores[kept])


def sigmoid_focal_loss(inputs, targets, alpha=0.25, gamma=2, reduction="none"):
    x, t = inputs.double(), targets.double()
    miss = t * (-x).sigmoid() + (1 - t) * x.sigmoid()
    loss = -(t * logsigmoid(x) + (1 - t) * logsigmoid(-x)) * miss**gamma
    if alpha >= 0:
        loss = loss * (alpha * t + (1 - alpha) * (1 - t))
    return (loss if reduction == "none" else getattr(loss, reduction)()).to(inputs.dtype)


def class_focal_loss(inputs, targets, alpha=0.25, gamma=2, *, weight=None, first_class=0):
    one_hot = targets[:, None] == torch.arange(inputs.shape[1]) + first_class
    loss = sigmoid_focal_loss(inputs, one_hot, alpha, gamma)
    if weight is not None:
        return loss * weight[targets - first_class, None]
    return loss * (targets >= 0)[:, None] if first_class else loss
