"""Semantic segmentation of a point cloud with a small PointNet++ (Qi et al., 2017).

A cloud with labels trains a model and tests it on held-out parts. One without is segmented by the
saved model. With no cloud, it trains on a generated scene and is tested on a second one.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

import sureops.torch as ops


def mlp(*widths: int) -> nn.Sequential:
    layers = [
        layer
        for before, after in pairwise(widths)
        for layer in (nn.Linear(before, after, bias=False), nn.BatchNorm1d(after), nn.ReLU(True))
    ]
    return nn.Sequential(*layers)


class SetAbstraction(nn.Module):
    """Samples centres, and pools an MLP over the ball around each."""

    def __init__(self, ratio: float, radius: float, neighbours: int, network: nn.Module) -> None:
        super().__init__()
        self.ratio, self.radius, self.neighbours, self.network = ratio, radius, neighbours, network

    def forward(
        self, features: Tensor | None, points: Tensor, batch: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        rows = ops.fps(points, batch, self.ratio, random_start=self.training)
        centres, centre_batch = points[rows], batch[rows]
        centre, member = ops.radius(
            points, centres, self.radius, batch, centre_batch, self.neighbours
        )
        edges = ops.gather_coo(points, member) - ops.gather_coo(centres, centre)
        if features is not None:
            edges = torch.cat([ops.gather_coo(features, member), edges], dim=1)
        pooled = ops.scatter(self.network(edges), centre, 0, dim_size=rows.shape[0], reduce="max")
        return pooled, centres, centre_batch


def interpolate(
    features: Tensor, points: Tensor, batch: Tensor, targets: Tensor, target_batch: Tensor
) -> Tensor:
    """Average the features of each target's three nearest points by inverse squared distance."""
    target, source = ops.knn(points, targets, 3, batch, target_batch)
    weights: Tensor = 1 / (points[source] - targets[target]).square().sum(1, keepdim=True).clamp(
        min=1e-8
    )
    total = ops.scatter_sum(ops.gather_coo(features, source) * weights, target, 0)
    return torch.div(total, ops.scatter_sum(weights, target, 0))


class PointNet2(nn.Module):
    """Three levels down, each with a quarter of the points and twice the radius, and back up."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                SetAbstraction(0.25, 2.5, 32, mlp(3, 16, 32)),
                SetAbstraction(0.25, 5.0, 32, mlp(32 + 3, 32, 64)),
                SetAbstraction(0.25, 10.0, 32, mlp(64 + 3, 64, 96)),
            ]
        )
        self.up = nn.ModuleList([mlp(96 + 64, 64), mlp(64 + 32, 48), mlp(48 + 16, 32)])
        # The input has no features, so the last skip connection is a point's surroundings.
        self.surroundings = mlp(3, 16)
        self.head = nn.Linear(32, classes)

    def forward(self, points: Tensor, batch: Tensor) -> Tensor:
        point, neighbour = ops.knn(points, points, 8, batch, batch)
        edges = self.surroundings(ops.gather_coo(points, neighbour) - ops.gather_coo(points, point))
        skips = [(ops.scatter(edges, point, 0, reduce="max"), points, batch)]
        features = None
        for level in self.down:
            features, points, batch = level(features, points, batch)
            skips.append((features, points, batch))

        coarse = skips.pop()
        for network in self.up:
            skip, points, batch = skips.pop()
            spread = interpolate(*coarse, points, batch)
            coarse = network(torch.cat([spread, skip], dim=1)), points, batch
        logits: Tensor = self.head(coarse[0])
        return logits


if __name__ == "__main__":
    from segmentation.command import main

    main("pointnet2", __doc__, PointNet2, steps=400, rate=5e-3, exports=True)
