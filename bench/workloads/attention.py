"""Deformable attention and DCNv3, against a C++ extension and against grid_sample."""

from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

import sureops.torch as ops
from bench.harness import Contest, Workload, peer, timed

LEVELS = [(100, 167), (50, 84), (25, 42), (13, 21)]


def by_grid_sample(value: Tensor, shapes: Tensor, _: Tensor, where: Tensor, weights: Tensor) -> Any:
    """What models fall back on without their extension."""
    maps = value.permute(0, 2, 3, 1).flatten(0, 1).split(shapes.prod(1).tolist(), 2)
    grids, weights = (x.transpose(1, 2).flatten(0, 1) for x in (2 * where - 1, weights))
    total = sum(
        (
            grid_sample(level.unflatten(2, shape), grids[:, :, i], align_corners=False)
            * weights[:, None, :, i]
        ).sum(3)
        for i, (level, shape) in enumerate(zip(maps, shapes.tolist(), strict=True))
    )
    return torch.as_tensor(total).view(len(value), -1, where.shape[1]).mT


def rivals() -> dict[str, Any]:
    extension = peer("torch_ms_deform_attn")
    return {"torch-ms-deform-attn": extension and extension.ms_deform_attn, "torch": by_grid_sample}


def nearly_all_close(ours: Any, theirs: Any) -> None:
    """Rounding picks the slope of a sample that lies on a pixel's centre."""
    pairs = zip(ours, theirs, strict=True) if isinstance(ours, tuple) else [(ours, theirs)]
    for a, b in pairs:
        assert torch.isclose(a, b, rtol=1e-2, atol=1e-2).float().mean() > 0.9999


def contest_of(ours: Any, others: dict[str, Any], tensors: list[Tensor], backward: bool) -> Contest:
    calls = {name: call and timed(backward, call, *tensors) for name, call in others.items()}
    return Contest(timed(backward, ours, *tensors), calls, nearly_all_close)


def pixel_centres(levels: list[tuple[int, int]]) -> Tensor:
    axes = [[(torch.arange(side) + 0.5) / side for side in level] for level in levels]
    return torch.cat([torch.cartesian_prod(*pair).flip(1) for pair in axes])


def attention(
    queries: int | None = None,
    images: int = 1,
    heads: int = 8,
    channels: int = 32,
    *,
    backward: bool = True,
) -> Contest:
    """By default each pixel is a query that samples near itself, as in an encoder."""
    shapes = torch.tensor(LEVELS)
    sizes = shapes.prod(1)
    value = torch.randn(images, int(sizes.sum()), heads, channels)
    centres = pixel_centres(LEVELS) if queries is None else torch.rand(queries, 2)
    offsets = 3 * torch.randn(images, len(centres), heads, 4, 4, 2) / shapes.flip(1)[:, None]
    weights = torch.rand(offsets.shape[:-1]) / 8

    def on_levels(function: Any) -> Any:
        return function and (lambda v, *rest: function(v, shapes, sizes.cumsum(0) - sizes, *rest))

    others = {name: on_levels(function) for name, function in rivals().items()}
    tensors = [value, centres[:, None, None, None] + offsets, weights]
    return contest_of(on_levels(ops.ms_deform_attn), others, tensors, backward)


@cache
def _taps(side: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Return where a 3 x 3 kernel samples a square map, and the map as one level."""
    pixels = torch.cartesian_prod(torch.arange(side), torch.arange(side)).flip(1)
    taps = pixels[:, None, None, None] + torch.cartesian_prod(*[torch.arange(3) - 0.5] * 2)
    return taps.to(device), torch.tensor([[side, side]]).to(device), torch.tensor([0]).to(device)


def dcnv3_as_attention(function: Any, input: Tensor, offset: Tensor, mask: Tensor) -> Any:
    images, side, groups = len(input), input.shape[1], mask.shape[3] // 9
    taps, *level = _taps(side, input.device)
    where = (taps + offset.view(images, -1, groups, 1, 9, 2)) / side
    value = input.view(images, side * side, groups, -1)
    return function(value, *level, where, mask.view(where.shape[:-1])).reshape(input.shape)


def dcnv3(side: int = 56, groups: int = 4, *, backward: bool = True) -> Contest:
    others = {name: call and partial(dcnv3_as_attention, call) for name, call in rivals().items()}
    tensors = [torch.randn(8, side, side, groups * width) for width in (16, 18, 9)]
    return contest_of(partial(ops.dcnv3, padding=1, groups=groups), others, tensors, backward)


def row(name: str, contest: Any, target: float | None = None, **options: Any) -> Workload:
    return Workload(name, partial(contest, **options), target)


WORKLOADS = [
    row("ms_deform_attn, 22,223 queries, 8 x 32, with backward", attention, 6),
    row("ms_deform_attn, forward", attention, backward=False),
    row("ms_deform_attn, 2 x 300 queries, with backward", attention, queries=300, images=2),
    row("ms_deform_attn, 2 x 900 queries", attention, queries=900, images=2, backward=False),
    row("ms_deform_attn, 8 x 36, with backward", attention, channels=36),
    row("ms_deform_attn, 8 x 8, with backward", attention, channels=8),
    row("ms_deform_attn, 1 x 256, with backward", attention, heads=1, channels=256),
    row("dcnv3, (8, 56, 56, 64), with backward", dcnv3, 4),
    row("dcnv3, forward", dcnv3, backward=False),
    row("dcnv3, (8, 14, 14, 256), with backward", dcnv3, side=14, groups=16),
]
