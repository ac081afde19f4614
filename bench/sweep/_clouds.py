"""Kinds of point cloud, each as a function of the number of points and their width."""

from collections.abc import Callable

import torch
from torch import Tensor


def _surface(size: int, width: int, dimension: int = 2) -> Tensor:
    return torch.rand(size, dimension) @ torch.randn(dimension, width)


def _clusters(size: int, width: int) -> Tensor:
    return torch.randn(50, width)[torch.randint(50, (size,))] + 0.01 * torch.randn(size, width)


def _grid(size: int, width: int) -> Tensor:
    side = int(size ** (1 / width)) + 1
    return torch.stack([torch.arange(size) // side**axis % side for axis in range(width)], 1) * 1.0


def _outliers(size: int, width: int) -> Tensor:
    return torch.randn(size, width) * torch.where(torch.rand(size, 1) < 0.02, 1e3, 1.0)


KINDS: dict[str, Callable[[int, int], Tensor]] = {
    "uniform": torch.rand,
    "surface": _surface,
    "solid": lambda size, width: _surface(size, width, 5),
    "line": lambda size, width: _surface(size, width, 1),
    "clusters": _clusters,
    "duplicates": lambda size, width: torch.rand(200, width)[torch.randint(200, (size,))],
    "grid": _grid,
    "outliers": _outliers,
}
