"""Steps of networks with the plans of Point Transformer V2 and D3Dnet, beside their CPU rivals."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

import sureops.torch as ops
from bench.harness import Call, Contest, Workload, close_in_norm, peer
from bench.workloads.deform import with_grid_sample
from bench.workloads.grouping import select_rows


def _step(model: nn.Module, forward: Callable[[Any], Tensor]) -> Call:
    """Return a call that gives the result, and the gradients of the weights."""
    weights = [p for p in model.parameters() if p.dim() > 1]

    def step() -> tuple[Tensor, ...]:
        model.zero_grad()
        out = forward(model)
        out.square().mean().backward()
        return out.detach(), *[torch.as_tensor(p.grad) for p in weights]

    return step


def _normed(before: int, after: int) -> list[nn.Module]:
    return [nn.Linear(before, after), nn.BatchNorm1d(after), nn.ReLU(inplace=True)]


class WithSureops:
    """The steps of Point Transformer that need an extension."""

    mlp: Any = ops.SharedMLP

    def search(self, points: Tensor, k: int) -> Tensor:
        return ops.knn_padded(points, points, k)[0]

    def subtract(self, centres: Tensor, table: Tensor, index: Tensor) -> Tensor:
        return ops.subtraction(centres, table, index)

    def aggregate(self, value: Tensor, position: Tensor, weight: Tensor, index: Tensor) -> Tensor:
        return ops.aggregation(value, position, weight, index)

    def pool(self, rows: Tensor, cell: Tensor, reduce: str) -> Tensor:
        return ops.scatter(rows, cell, 0, reduce=reduce)


class WithRivals(WithSureops):
    mlp = nn.Sequential

    def search(self, points: Tensor, k: int) -> Tensor:
        found = peer("pykdtree.kdtree").KDTree(points.numpy()).query(points.numpy(), k)[1]
        return torch.from_numpy(found.astype("i8"))

    def subtract(self, centres: Tensor, table: Tensor, index: Tensor) -> Tensor:
        return centres[:, None] - select_rows(table, index)

    def aggregate(self, value: Tensor, position: Tensor, weight: Tensor, index: Tensor) -> Tensor:
        terms: Tensor = (select_rows(value, index) + position).unflatten(2, (-1, weight.shape[2]))
        return (terms * weight[:, :, None]).sum(1).flatten(1)

    def pool(self, rows: Tensor, cell: Tensor, reduce: str) -> Tensor:
        pooled: Tensor = peer("torch_scatter").scatter(rows, cell, 0, reduce=reduce)
        return pooled


class AttentionBlock(nn.Module):
    """Grouped vector attention with a position bias. Channel c is in group c % groups."""

    def __init__(self, steps: WithSureops, width: int) -> None:
        super().__init__()
        self.steps, groups = steps, width // 8
        self.before, self.query, self.key = (steps.mlp(*_normed(width, width)) for _ in range(3))
        self.value = nn.Linear(width, width)
        self.position = steps.mlp(*_normed(3, width), nn.Linear(width, width))
        self.weight = steps.mlp(*_normed(width, groups), nn.Linear(groups, groups))
        self.after = steps.mlp(nn.BatchNorm1d(width), nn.ReLU(), *_normed(width, width)[:2])

    def forward(self, features: Tensor, offsets: Tensor, index: Tensor) -> Any:
        x = self.before(features)
        position = self.position(offsets.flatten(0, 1)).unflatten(0, index.shape)
        relation = self.steps.subtract(self.query(x), self.key(x), index).add_(position)
        weight = self.weight(relation.flatten(0, 1)).unflatten(0, index.shape).softmax(1)
        attended = self.steps.aggregate(self.value(x), position, weight, index)
        return (features + self.after(attended)).relu()


class PointTransformer(nn.Module):
    """A U-Net with the widths, depths and grids of Point Transformer V2 for ScanNet."""

    WIDTHS, DEPTHS, GRIDS = (48, 96, 192, 384, 512), (1, 2, 2, 6, 2), (0.06, 0.15, 0.375, 0.9375)

    def __init__(self, steps: WithSureops) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.steps, pairs = steps, list(pairwise(self.WIDTHS))

        def each(sizes: Any) -> nn.ModuleList:
            return nn.ModuleList(steps.mlp(*_normed(*pair)) for pair in sizes)

        self.stem, self.down = steps.mlp(*_normed(9, self.WIDTHS[0])), each(pairs)
        self.up, self.skip = each((b, a) for a, b in pairs), each((a, a) for a, _ in pairs)
        self.encoder: Any = nn.ModuleList(
            nn.ModuleList(AttentionBlock(steps, width) for _ in range(depth))
            for width, depth in zip(self.WIDTHS, self.DEPTHS, strict=True)
        )
        self.decoder = nn.ModuleList(AttentionBlock(steps, width) for width, _ in pairs)
        self.head = steps.mlp(
            *_normed(self.WIDTHS[0], self.WIDTHS[0]), nn.Linear(self.WIDTHS[0], 20)
        )

    def _neighbours(self, points: Tensor, k: int) -> tuple[Tensor, Tensor]:
        index = self.steps.search(points, k)
        return self.steps.subtract(points, points, index), index

    def forward(self, points: Tensor, features: Tensor) -> Any:
        x = self.encoder[0][0](self.stem(features), *self._neighbours(points, 8))
        levels = []
        for down, blocks, size in zip(self.down, self.encoder[1:], self.GRIDS, strict=True):
            numbers = ((points / size).long() << torch.tensor([40, 20, 0])).sum(1)
            cell = numbers.unique(return_inverse=True)[1]
            levels.append((points, x, cell))
            points, x = self.steps.pool(points, cell, "mean"), self.steps.pool(down(x), cell, "max")
            near = self._neighbours(points, 16)
            for block in blocks:
                x = block(x, *near)
        for i, (points, skipped, cell) in reversed(list(enumerate(levels))):
            x = self.up[i](x).index_select(0, cell) + self.skip[i](skipped)
            x = self.decoder[i](x, *self._neighbours(points, 16))
        return self.head(x)


def point_transformer(count: int) -> Contest:
    """The scene is a wavy floor, five metres a side."""
    points, features = 5 * torch.rand(count, 3), torch.randn(count, 9)
    points[:, 2] = 0.5 + 0.3 * torch.sin(3 * points[:, 0])

    def step(steps: WithSureops, *inputs: Tensor) -> Call:
        return _step(PointTransformer(steps).to(inputs[0].dtype), lambda model: model(*inputs))

    def compare(ours: tuple[Tensor, ...], theirs: tuple[Tensor, ...]) -> None:
        """The depth amplifies the error of PyTorch's float32 batch norm, so check in float64."""
        assert (ours[0] - theirs[0]).norm() < 0.1 * theirs[0].norm()
        part = points[:4000].double(), features[:4000].double()
        torch.testing.assert_close(step(WithSureops(), *part)(), step(WithRivals(), *part)())

    rival = (
        peer("pykdtree.kdtree") and peer("torch_scatter") and step(WithRivals(), points, features)
    )
    rivals = {"PyTorch, pykdtree, torch_scatter": rival}
    return Contest(step(WithSureops(), points, features), rivals, compare)


class VideoNetwork(nn.Module):
    """D3Dnet's plan: five residual blocks of deformable layers, six plain ones, 4x upscaling."""

    def __init__(self, convolve: Callable[[Tensor, Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.convolve, self.stem = convolve, nn.Conv3d(1, 64, 3, padding=1)
        self.offsets = nn.ModuleList(nn.Conv3d(64, 27 * 2, 3, padding=1) for _ in range(10))
        self.deformed: Any = nn.ModuleList(nn.Conv3d(64, 64, 3, bias=False) for _ in range(10))
        self.fuse = nn.Conv2d(7 * 64, 64, 1)
        self.plain = nn.ModuleList(nn.Conv2d(64, 64, 3, padding=1) for _ in range(12))
        self.enlarge = nn.Sequential(
            nn.Conv2d(64, 64 * 16, 1), nn.PixelShuffle(4), nn.Conv2d(64, 1, 3, padding=1)
        )

    def _deform(self, i: int, x: Tensor) -> Tensor:
        """Taps move within their frames."""
        in_frame = self.offsets[i](x).unflatten(1, (27, 2))
        offset = torch.cat([torch.zeros_like(in_frame[:, :, :1]), in_frame], 2).flatten(1, 2)
        return self.convolve(x, offset, self.deformed[i].weight)

    def forward(self, video: Tensor) -> Any:
        activation = partial(nn.functional.leaky_relu, negative_slope=0.1)
        x = activation(self.stem(video))
        for i in range(0, 10, 2):
            x = x + self._deform(i + 1, activation(self._deform(i, x)))
        x = self.fuse(x.flatten(1, 2))
        for i in range(0, 12, 2):
            x = x + self.plain[i + 1](activation(self.plain[i](x)))
        return self.enlarge(x)


def d3dnet() -> Contest:
    video = torch.rand(1, 1, 7, 32, 32)
    ours, rival = (
        _step(VideoNetwork(convolve), lambda model: model(video))
        for convolve in (partial(ops.deform_conv3d, padding=1), with_grid_sample)
    )
    return Contest(ours, {"grid_sample": rival}, close_in_norm)


WORKLOADS = [
    Workload(
        "Point Transformer V2's training step, 30,000 points",
        partial(point_transformer, 30_000),
        1.5,
    ),
    Workload("D3Dnet's training step, a clip of 7 x 32 x 32", d3dnet, 1.5),
]
