"""Correlation, warping and the channel norm, against the fastest ways to write them in PyTorch."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import sureops.torch as ops
from bench.harness import Call, Contest, Workload, timed, with_backward

Shape = tuple[int, int, int, int]


def by_matrix_products(input1: Tensor, input2: Tensor, patch: int, step: int) -> Tensor:
    """For each row of displacements, one batched product of rows, and its band."""
    images, _, height, width = input1.shape
    reach = patch // 2 * step
    first = input1.permute(0, 2, 3, 1).contiguous()
    second = F.pad(input2, [reach] * 4).transpose(1, 2).contiguous()
    columns = torch.arange(width)[:, None] + torch.arange(patch) * step
    band = columns.to(input1.device).expand(images, height, width, patch)
    rows = [
        (first @ second[:, y : y + height]).gather(3, band) for y in range(0, patch * step, step)
    ]
    return torch.stack(rows, 1).permute(0, 1, 4, 2, 3).contiguous()


def by_shifts(input1: Tensor, input2: Tensor, patch: int, step: int) -> Tensor:
    height, width = input1.shape[2:]
    padded, starts = F.pad(input2, [patch // 2 * step] * 4), range(0, patch * step, step)
    windows = (padded[..., y : y + height, x : x + width] for y in starts for x in starts)
    planes = [(input1 * window).sum(1) for window in windows]
    return torch.stack(planes, 1).view(-1, patch, patch, height, width)


def correlation(shape: Shape, patch: int = 9, step: int = 1, backward: bool = True) -> Contest:
    inputs = torch.randn(shape), torch.randn(shape)
    rivals: dict[str, Any] = {"matrix products": by_matrix_products}
    rivals |= {"shifts": by_shifts} if patch <= 9 else {}
    return Contest(
        timed(backward, partial(ops.correlation, patch_size=patch, dilation_patch=step), *inputs),
        {
            name: timed(backward, partial(rival, patch=patch, step=step), *inputs)
            for name, rival in rivals.items()
        },
        flops=2 * inputs[0].numel() * patch**2 * (3 if backward else 1),
    )


def by_grid_sample(input: Tensor, flow: Tensor) -> Tensor:
    height, width = input.shape[2:]
    rows, columns = (torch.arange(size, device=input.device) for size in (height, width))
    x, y = (flow[:, 0] + columns) / (width - 1), (flow[:, 1] + rows[:, None]) / (height - 1)
    grid = torch.stack([x, y], 3) * 2 - 1
    return F.grid_sample(input, grid, padding_mode="border", align_corners=True)


def smooth_flow(shape: Shape) -> Tensor:
    """It keeps off whole coordinates, where rounding would pick the slope."""
    coarse = 8 * torch.randn(shape[0], 2, 6, 8)
    return (8 * F.interpolate(coarse, shape[2:], mode="bilinear")).round() / 8 + 1 / 16


def warp(shape: Shape = (8, 3, 384, 512), backward: bool = True) -> Contest:
    inputs = torch.rand(shape), smooth_flow(shape)
    rivals: dict[str, Call | None] = {"grid_sample": timed(backward, by_grid_sample, *inputs)}
    return Contest(timed(backward, ops.warp, *inputs), rivals)


def channel_norm(shape: Shape = (8, 3, 384, 512)) -> Contest:
    input = torch.randn(shape)
    plain = with_backward(lambda x: x.square().sum(1, keepdim=True).sqrt(), input)
    moved = input.nbytes * (3 + 3 / shape[1])
    return Contest(with_backward(ops.channel_norm, input), {"PyTorch": plain}, bytes_moved=moved)


WORKLOADS = [
    Workload(
        "correlation, (256, 48, 64), 21 x 21, with backward",
        partial(correlation, (1, 256, 48, 64), 21, 2),
        5,
    ),
    Workload(
        "correlation, the same, forward", partial(correlation, (1, 256, 48, 64), 21, 2, False)
    ),
    Workload("correlation, (250, 47, 67), 21 x 21", partial(correlation, (1, 250, 47, 67), 21, 2)),
    Workload("correlation, (32, 112, 256), 9 x 9", partial(correlation, (1, 32, 112, 256))),
    Workload("correlation, 8 x (96, 28, 64), 9 x 9", partial(correlation, (8, 96, 28, 64))),
    Workload("correlation, 8 x (196, 6, 7), 9 x 9", partial(correlation, (8, 196, 6, 7))),
    Workload("warp, (8, 3, 384, 512), with backward", warp),
    Workload("warp, the same, forward", partial(warp, backward=False)),
    Workload("warp, (8, 96, 28, 64), with backward", partial(warp, (8, 96, 28, 64))),
    Workload("channel_norm, (8, 3, 384, 512), with backward", channel_norm),
]
