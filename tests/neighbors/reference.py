"""Each search from its definition, over a full matrix of distances."""

from functools import partial

import numpy as np
import torch

NARROW = (torch.float16, torch.bfloat16, torch.float32)
same = partial(torch.testing.assert_close, rtol=0, atol=0)


def batch_of(sizes):
    return torch.repeat_interleave(torch.tensor(sizes, dtype=torch.int64))


def ptr_of(sizes):
    return torch.tensor([0, *sizes]).cumsum(0)


def squared_distances(x, y):
    """Shape (queries, points), added up axis by axis in the compute type."""
    dtype = torch.float32 if x.dtype in NARROW and y.dtype in NARROW else torch.float64
    x, y = (t.to(dtype).numpy() if t.dim() == 2 else t.to(dtype).numpy()[:, None] for t in (x, y))
    d2 = np.zeros((len(y), len(x)), x.dtype)
    with np.errstate(over="ignore"):
        for axis in range(x.shape[1]):
            d2 += np.square(y[:, axis, None] - x[None, :, axis])
    return d2


class Search:
    """Each method returns a list with the neighbours of each query."""

    def __init__(self, x, y, sizes_x=None, sizes_y=None, skip_same=False):
        self.d2 = squared_distances(x, y)
        self.real = self.d2.dtype.type
        batch_x, batch_y = batch_of(sizes_x or [len(x)]), batch_of(sizes_y or [len(y)])
        self.visible = (batch_y[:, None] == batch_x).numpy()
        if skip_same:
            np.fill_diagonal(self.visible, False)

    def _by_distance(self, members):
        for d2, row in zip(self.d2, members, strict=True):
            found = np.flatnonzero(row)
            yield found[np.argsort(d2[found], kind="stable")]

    def _shell(self, outer, inner):
        inside = (self.real(inner) ** 2 <= self.d2) & (self.d2 < self.real(outer) ** 2)
        return self.visible & (inside | (self.d2 <= self.real(1e-5)))

    def knn(self, k):
        return [found[:k] for found in self._by_distance(self.visible)]

    def radius(self, r, cap):
        return [np.flatnonzero(row)[:cap] for row in self.visible & (self.d2 < self.real(r * r))]

    def ball(self, r, k, min_radius=0.0):
        return [
            found if len(found) <= k else found[np.arange(k) * len(found) // max(k, 1)]
            for found in self._by_distance(self._shell(r, min_radius))
        ]

    def ordered_ball(self, r, k, order, min_radius=0.0):
        order = np.asarray(order)
        return [order[row[order]][:k] for row in self._shell(r, min_radius)]

    def padded(self, lists, k):
        index = np.full((len(lists), k), -1)
        distance = np.full((len(lists), k), np.inf, self.real)
        for i, found in enumerate(lists):
            index[i, : len(found)] = found
            distance[i, : len(found)] = np.sqrt(self.d2[i, found])
        return torch.from_numpy(index), torch.from_numpy(distance)


def edges(lists):
    queries = batch_of([len(found) for found in lists])
    return torch.stack([queries, torch.from_numpy(np.concatenate([np.zeros(0, int), *lists]))])
