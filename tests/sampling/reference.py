"""Farthest point sampling by its definition."""

import numpy as np
import torch


def farthest(points, count, start=0, allowed=None):
    narrow = points.dtype in (torch.float16, torch.bfloat16, torch.float32)
    columns = points.detach().to(torch.float32 if narrow else torch.float64).numpy()
    columns = np.ascontiguousarray(columns.reshape(len(points), -1).T) if count else None
    least = np.inf if allowed is None else np.where(allowed.numpy(), np.inf, -1)
    taken = [start]
    with np.errstate(over="ignore"):
        while len(taken) < count:
            least = np.minimum(least, sum((column - column[taken[-1]]) ** 2 for column in columns))
            taken.append(int(least.argmax()))
    return taken[:count]


def by_count(points, ptr, counts, draws=None):
    rows = []
    for b, count in enumerate(counts):
        first, size = ptr[b], ptr[b + 1] - ptr[b]
        start = 0 if draws is None else int(draws[b] * size)
        rows += [first + row for row in farthest(points[first : first + size], count, start)]
    return rows


def by_ratio(points, ptr, ratio, draws=None):
    sizes = np.diff(ptr)
    counts = np.minimum(sizes, np.ceil(sizes.astype(np.float32) * np.float32(ratio)))
    return by_count(points, ptr, counts.astype(int).tolist(), draws)
