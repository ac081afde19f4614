"""Sparse convolution from its definition: dictionaries of voxels, and a loop over the links."""

import itertools

import torch


def voxels(count, shape, batch_size=2, seed=0, repeats=0):
    """Distinct cells in a random order, then some of them again."""
    generator = torch.Generator().manual_seed(seed)
    cells = torch.ones(batch_size, *shape).nonzero()
    cells = cells[torch.randperm(len(cells), generator=generator)[:count]]
    again = torch.randint(max(len(cells), 1), (repeats,), generator=generator)
    cells = torch.cat([cells, cells[again]])
    return cells[torch.randperm(len(cells), generator=generator)].int()


def taps(kernel_size):
    return list(itertools.product(*map(range, kernel_size)))


def submanifold_links(indices, kernel_size, dilation):
    """A sorted list of (tap, source, target)."""
    rows = [tuple(row) for row in indices.tolist()]
    lowest = {cell: row for row, cell in reversed(list(enumerate(rows)))}
    links = []
    for number, tap in enumerate(taps(kernel_size)):
        steps = [0] + [(t - k // 2) * d for t, k, d in zip(tap, kernel_size, dilation, strict=True)]
        for row, cell in enumerate(rows):
            source = lowest.get(tuple(map(sum, zip(cell, steps, strict=True))))
            if source is not None:
                links.append((number, source if any(steps) else row, row))
    return sorted(links)


def strided_links(indices, out_shape, kernel_size, stride, padding, dilation, transposed=False):
    """The output voxels, and a sorted list of (tap, source, target)."""
    found = []
    for row, (sample, *cell) in enumerate(indices.tolist()):
        for number, tap in enumerate(taps(kernel_size)):
            axes = zip(cell, tap, stride, padding, dilation, strict=True)
            out = [
                i * s - p + t * d if transposed else (i + p - t * d) / s for i, t, s, p, d in axes
            ]
            if all(o == int(o) and 0 <= o < size for o, size in zip(out, out_shape, strict=True)):
                found.append((number, row, (sample, *map(int, out))))
    cells = sorted({cell for _, _, cell in found})
    rank = {cell: row for row, cell in enumerate(cells)}
    return list(map(list, cells)), sorted((tap, row, rank[cell]) for tap, row, cell in found)


def listed(source, target, ptr):
    """Our links in the form above."""
    assert (ptr[0], ptr[-1]) == (0, len(source))
    tap = torch.repeat_interleave(ptr.diff())
    return sorted(zip(tap.tolist(), source.tolist(), target.tolist(), strict=True))


def convolve(features, weight, source, target, ptr, rows, bias=None):
    weight = weight.flatten(1, -2)
    out = features.new_zeros(rows, len(weight))
    for tap, (first, end) in enumerate(itertools.pairwise(ptr.tolist())):
        products = features[source[first:end].long()] @ weight[:, tap].T
        out = out.index_add(0, target[first:end].long(), products)
    return out if bias is None else out + bias


def pool(features, source, target, rows, reduce):
    """Ties share a gradient here, so avoid them."""
    values, index = features[source.long()], target.long()[:, None].expand(-1, features.shape[1])
    kind = "amax" if reduce.endswith("max") else reduce
    start = features.new_zeros(rows, features.shape[1])
    return start.scatter_reduce(0, index, values, kind, include_self=reduce == "rectified_max")
