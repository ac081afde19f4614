"""Awkward arguments for both operators."""

import torch

SHAPES, STARTS = torch.tensor([[6, 9], [1, 4], [3, 1]]), torch.tensor([5, 0, 57])


def pyramid(images=2, queries=7, heads=3, channels=8, points=4, dtype=torch.float64):
    """The levels are out of order, overlap, and leave rows unused."""
    value = torch.randn(images, 62, heads, channels, dtype=dtype)
    locations = torch.rand(images, queries, heads, 3, points, 2, dtype=dtype) * 1.5 - 0.25
    return [value, SHAPES, STARTS, locations, torch.randn(locations.shape[:-1], dtype=dtype)]


def convolution(kernel, stride, padding, dilation, groups, scale, remove_center, channels=5):
    settings = zip((7, 10), kernel, stride, padding, dilation, strict=True)
    out = [(size + 2 * p - d * (k - 1) - 1) // s + 1 for size, k, s, p, d in settings]
    mask = torch.randn(2, *out, groups * (kernel[0] * kernel[1] - remove_center)).double()
    offset = 2 * torch.randn(*mask.shape[:3], 2 * mask.shape[3]).double()
    input = torch.randn(2, 7, 10, groups * channels).double()
    return [input, offset, mask, kernel, stride, padding, dilation, groups, scale, remove_center]


GEOMETRIES = [
    ((3, 3), (1, 1), (1, 1), (1, 1), 2, 1.0, False, 16),
    ((3, 3), (2, 2), (2, 2), (2, 2), 3, 2.0, True),
    ((2, 3), (1, 2), (2, 1), (3, 1), 2, 0.5, True),
    ((4, 1), (3, 1), (0, 0), (1, 1), 1, -1.5, False, 32),
    ((11, 11), (2, 3), (5, 5), (1, 1), 2, 1.0, True),
]
