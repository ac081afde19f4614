"""The operators from their definitions, in plain Python and PyTorch, which gives the gradients."""

import math

import torch
from torch.nn.functional import logsigmoid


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
