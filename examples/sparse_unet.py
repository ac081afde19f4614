"""Semantic segmentation of a point cloud with a small sparse U-Net (Graham et al., 2018).

A cloud with labels trains a model and tests it on held-out parts. One without is segmented by the
saved model. With no cloud, it trains on a generated scene and is tested on a second one.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

import sureops.torch as ops
from sureops.torch import SparseVoxels

VOXEL = 1.0  # In units of the points' spacing.
WIDTHS = (16, 32, 48, 64)
MOST_CELLS = 2**18  # On each axis. Points that lie further out share the last voxel.


def voxelise(points: Tensor, batch: Tensor) -> tuple[SparseVoxels, Tensor]:
    """Return the occupied voxels, and the voxel of each point.

    A voxel's features are a 1, and where the mean of its points lies within it.
    """
    scaled = (points / VOXEL).clamp(-MOST_CELLS // 2, MOST_CELLS // 2 - 1)
    cells = scaled.floor().long()
    shape, clouds = [MOST_CELLS] * 3, int(batch[-1]) + 1
    # A window of one cell links each point to its voxel.
    rows = torch.cat([batch[:, None], cells + MOST_CELLS // 2], dim=1)
    indices, point, voxel, ptr = ops.strided_links(rows, shape, clouds, kernel_size=1)
    features = nn.functional.pad(scaled - cells - 0.5, (1, 0), value=1)
    means = ops.sparse_pool(features, point, voxel, ptr, len(indices), "mean")
    return SparseVoxels(means, indices, shape, clouds), voxel


class Unit(nn.Module):
    """A convolution, batch normalisation and ReLU."""

    def __init__(self, convolution: nn.Module, width: int) -> None:
        super().__init__()
        self.convolution, self.norm = convolution, nn.BatchNorm1d(width)

    def forward(self, *inputs: SparseVoxels) -> SparseVoxels:
        x: SparseVoxels = self.convolution(*inputs)
        return x.replace_feature(self.norm(x.features).relu())


def submanifold(before: int, after: int) -> Unit:
    return Unit(ops.SubmanifoldConv(before, after, 3, bias=False), after)


class SparseUNet(nn.Module):
    """Three levels down, each with voxels of twice the size, and back up to the same voxels."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        steps = list(pairwise(WIDTHS))
        self.stem = nn.Sequential(submanifold(4, WIDTHS[0]), submanifold(WIDTHS[0], WIDTHS[0]))
        self.down = nn.ModuleList(
            nn.Sequential(
                Unit(ops.SparseConv(fine, coarse, 2, 2, bias=False), coarse),
                submanifold(coarse, coarse),
            )
            for fine, coarse in steps
        )
        self.up = nn.ModuleList(
            Unit(ops.SparseInverseConv(coarse, fine, 2, 2, bias=False), fine)
            for fine, coarse in reversed(steps)
        )
        self.merge = nn.ModuleList(submanifold(fine, fine) for fine, _ in reversed(steps))
        self.head = nn.Linear(WIDTHS[0], classes)

    def forward(self, points: Tensor, batch: Tensor) -> Tensor:
        x, voxel = voxelise(points, batch)
        x, skips = self.stem(x), []
        for level in self.down:
            skips.append(x)
            x = level(x)
        for up, merge in zip(self.up, self.merge, strict=True):
            skip = skips.pop()
            x = merge(up(x, skip) + skip)
        logits: Tensor = self.head(x.features)
        return ops.gather_coo(logits, voxel)


if __name__ == "__main__":
    from segmentation.command import main

    main("sparse_unet", __doc__, SparseUNet, steps=400, rate=5e-3)
