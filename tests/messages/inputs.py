"""A small graph with empty and long rows, and features for it."""

import torch

DEGREES = [0, 3, 1, 0, 16, 17, 40, 0]
SOURCES = 5


def graph(degrees=DEGREES):
    rowptr = torch.tensor([0, *degrees]).cumsum(0)
    return rowptr, torch.randint(SOURCES - 1, (sum(degrees),))


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def features(heads, channels, degrees=DEGREES, dtype=torch.float64):
    rows = [len(degrees)], [SOURCES], [sum(degrees)], []
    return [leaf(*count, heads, channels, dtype=dtype) for count in rows]
