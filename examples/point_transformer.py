"""Semantic segmentation of a point cloud with a small Point Transformer V2 (Wu et al., 2022).

A cloud with labels trains a model and tests it on held-out parts. One without is segmented by the
saved model. With no cloud, it trains on a generated scene and is tested on a second one.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

import sureops.torch as ops

NEIGHBOURS = 12
GROUP_SIZE = 8  # This many channels share an attention weight.


def unit(before: int, after: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(before, after, bias=False), nn.BatchNorm1d(after), nn.ReLU(True))


class Level(NamedTuple):
    """The points at one scale. `neighbours` (N, k) is padded with -1 in a tiny cloud."""

    points: Tensor
    batch: Tensor
    neighbours: Tensor
    offsets: Tensor  # (N * k, 3): where each neighbour lies, in units of the scale.


def connect(points: Tensor, batch: Tensor, scale: float) -> Level:
    ptr = ops.offset_to_ptr(batch.bincount().cumsum(0))
    index, _ = ops.knn_padded(points, points, NEIGHBOURS, ptr, ptr)
    return Level(points, batch, index, ops.grouping(None, index, points).flatten(0, 1) / scale)


class Block(nn.Module):
    """Grouped vector attention over each point's neighbours, inside a residual connection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        groups = width // GROUP_SIZE
        self.enter = unit(width, width)
        self.query, self.key = unit(width, width), unit(width, width)
        self.value = nn.Linear(width, width)
        self.position = nn.Sequential(nn.Linear(3, 16), nn.ReLU(True), nn.Linear(16, width))
        self.weigh = nn.Sequential(nn.Linear(width, 8), nn.ReLU(True), nn.Linear(8, groups))
        self.leave = nn.Sequential(nn.Linear(width, width, bias=False), nn.BatchNorm1d(width))

    def forward(self, features: Tensor, level: Level) -> Tensor:
        inner, index = self.enter(features), level.neighbours
        position = self.position(level.offsets).unflatten(0, index.shape)
        scores = self.weigh(position - ops.subtraction(self.query(inner), self.key(inner), index))
        weights = scores.masked_fill(index[..., None] < 0, -torch.inf).softmax(dim=1)
        attended = ops.aggregation(self.value(inner), position, weights, index)
        return torch.relu(features + self.leave(attended))


class GridPool(nn.Module):
    """Merges the points of each grid cell: the maximum of features, at the mean position."""

    def __init__(self, before: int, after: int, cell_size: float) -> None:
        super().__init__()
        self.network, self.cell_size = unit(before, after), cell_size

    def forward(self, features: Tensor, level: Level) -> tuple[Tensor, Level, Tensor]:
        """Also return each point's cell."""
        # With the cloud as the last coordinate, cells come out sorted by cloud.
        placed = torch.cat([level.points, level.batch[:, None]], dim=1)
        size = placed.new_tensor([self.cell_size] * 3 + [1])
        cell = ops.grid_cluster(placed, size).unique(return_inverse=True)[1]
        pooled = ops.scatter(self.network(features), cell, 0, reduce="max")
        points = ops.scatter_mean(level.points, cell, 0)
        batch = ops.scatter(level.batch, cell, 0, reduce="max")
        return pooled, connect(points, batch, self.cell_size), cell


class PointTransformer(nn.Module):
    """A U-Net over ever larger cells. On the way up, a point copies from its cell."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        widths, cell_sizes = (16, 32, 48, 64), (2.0, 4.5, 10.0)
        steps = list(pairwise(widths))
        self.surroundings = unit(3, widths[0])
        self.pools = nn.ModuleList(
            GridPool(*step, size) for step, size in zip(steps, cell_sizes, strict=True)
        )
        self.down = nn.ModuleList(Block(width) for width in widths[1:])
        self.unpools = nn.ModuleList(unit(coarse, fine) for fine, coarse in reversed(steps))
        self.up = nn.ModuleList(Block(fine) for fine, _ in reversed(steps))
        self.head = nn.Sequential(unit(widths[0], widths[0]), nn.Linear(widths[0], classes))

    def forward(self, points: Tensor, batch: Tensor) -> Tensor:
        level = connect(points, batch, 1.0)
        # The input has no features of its own, so each point starts from its surroundings.
        features = self.surroundings(level.offsets).unflatten(0, level.neighbours.shape).mean(dim=1)
        skips = []
        for pool, block in zip(self.pools, self.down, strict=True):
            pooled, coarser, cell = pool(features, level)
            skips.append((features, level, cell))
            features, level = block(pooled, coarser), coarser
        for unpool, block in zip(self.unpools, self.up, strict=True):
            skip, level, cell = skips.pop()
            features = block(skip + ops.gather_coo(unpool(features), cell), level)
        logits: Tensor = self.head(features)
        return logits


if __name__ == "__main__":
    from segmentation.command import main

    main("point_transformer", __doc__, PointTransformer, steps=200, rate=5e-3)
