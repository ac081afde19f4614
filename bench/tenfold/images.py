"""Attention, filters, flow and regions, on maps with ten times the pixels."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import sureops.torch as ops
from bench.tenfold.trial import Differentiable, Trial, Verified, assert_greedy, longer, sample
from bench.workloads import attention, filters, flow, regions


def _off_centre(pixels: Tensor) -> Tensor:
    """Keep clear of whole coordinates, where rounding would pick the slope."""
    return (8 * pixels).round_().add_(0.5).div_(8)


def deformable_attention(scale: int) -> Differentiable:
    levels = [(longer(height, scale), longer(width, scale)) for height, width in attention.LEVELS]
    shapes, centres = torch.tensor(levels), attention.pixel_centres(levels)
    sizes, sides = shapes.prod(1), shapes.flip(1)[:, None]
    pixels = 3 * torch.randn(1, len(centres), 8, 4, 4, 2) + centres[:, None, None, None] * sides
    value, weights = torch.randn(1, len(centres), 8, 32), torch.rand(pixels.shape[:-1]) / 8
    layout, queries = (shapes, sizes.cumsum(0) - sizes), sample(len(centres))
    return Differentiable(
        lambda v, *rest: ops.ms_deform_attn(v, *layout, *rest),
        [value, _off_centre(pixels).div_(sides), weights],
        lambda v, at, w: attention.by_grid_sample(v, *layout, at[:, queries], w[:, queries]),
        (slice(None), queries),
        proportional=[0, 2],
    )


def dcnv3(scale: int) -> Differentiable:
    side = longer(56, scale)
    input, offset, mask = (torch.randn(8, side, side, 4 * width) for width in (16, 18, 9))
    plain = partial(attention.dcnv3_as_attention, attention.by_grid_sample)
    return Differentiable(
        partial(ops.dcnv3, padding=1, groups=4),
        [input, _off_centre(offset), mask],
        lambda *inputs: plain(*(tensor[-1:] for tensor in inputs)),
        slice(-1, None),
        proportional=[0, 2],
    )


def upfirdn2d(scale: int) -> Differentiable:
    side, taps = longer(257, scale), torch.tensor([1.0, 3, 3, 1])
    kernel, planes = torch.outer(taps, taps) / 64, sample(128, 2)
    return Differentiable(
        lambda input: ops.upfirdn2d(input, kernel, pad=(1, 1)),
        [torch.randn(2, 128, side, side)],
        lambda input: functional.conv2d(input[1, planes, None], kernel[None, None], padding=1)[
            :, 0
        ],
        (1, planes),
        proportional=[0],
    )


def activation(scale: int) -> Differentiable:
    side, planes = longer(256, scale), sample(128, 2)
    return Differentiable(
        ops.fused_leaky_relu,
        [torch.randn(2, 128, side, side), torch.randn(128)],
        lambda input, bias: filters.unfused(input[:, planes], bias[planes]),
        (slice(None), planes),
    )


def correlation(scale: int) -> Differentiable:
    """The last 4 rows reach 20 rows up, so the reference needs only a strip."""
    shape = 1, 256, longer(48, scale), longer(64, scale)
    return Differentiable(
        partial(ops.correlation, patch_size=21, dilation_patch=2),
        [torch.randn(shape), torch.randn(shape)],
        lambda a, b: flow.by_matrix_products(a[:, :, -24:], b[:, :, -24:], 21, 2)[..., -4:, :],
        (..., slice(-4, None), slice(None)),
        proportional=[0, 1],
    )


def warp(scale: int) -> Differentiable:
    shape = 8, 3, longer(384, scale), longer(512, scale)
    return Differentiable(
        ops.warp,
        [torch.rand(shape), flow.smooth_flow(shape)],
        lambda input, shifts: flow.by_grid_sample(input[-1:].double(), shifts[-1:].double()),
        slice(-1, None),
        proportional=[0],
    )


def channel_norm(scale: int) -> Differentiable:
    return Differentiable(
        ops.channel_norm,
        [torch.randn(8, 3, longer(384, scale), longer(512, scale))],
        lambda input: input[-1:].square().sum(1, keepdim=True).sqrt(),
        slice(-1, None),
        proportional=[0],
    )


def _boxes_on_a_map(
    count: int, shape: tuple[int, int, int], scale: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return a map, its boxes and a few of their numbers. Boxes keep their size as it grows."""
    input = torch.randn(1, shape[0], longer(shape[1], scale), longer(shape[2], scale))
    boxes = regions.proposals(count * scale, *shape[1:])
    room = torch.tensor(input.shape[:1:-1]) - torch.tensor(shape[:0:-1])
    boxes += (torch.rand(len(boxes), 2) * room).repeat(1, 2)
    return input, functional.pad(boxes, (1, 0)), sample(len(boxes), 30)


def roi_align(scale: int) -> Differentiable:
    input, rois, chosen = _boxes_on_a_map(512, (256, 200, 336), scale)
    low, high = rois[chosen, None, 1:].split(2, 2)
    x, y = (low + (high - low) * (torch.arange(14.0)[:, None] + 0.5) / 14).unbind(2)
    grid = torch.stack(torch.broadcast_tensors(x[:, None], y[:, :, None]), 3).flatten(0, 1)
    grid = 2 * grid[None] / (torch.tensor(input.shape[:1:-1]) - 1) - 1

    def by_grid_sample(input: Tensor) -> Tensor:
        samples = functional.grid_sample(input, grid, padding_mode="border", align_corners=True)
        return functional.avg_pool2d(samples[0], 2).view(256, -1, 7, 7).transpose(0, 1)

    ours = partial(ops.roi_align, boxes=rois, output_size=7, sampling_ratio=2)
    return Differentiable(ours, [input], by_grid_sample, chosen, proportional=[0])


def roi_pool(scale: int) -> Differentiable:
    """Bins are those of adaptive pooling. Sides are no multiples of 7, where rounding decides."""
    input, rois, chosen = _boxes_on_a_map(128, regions.C4, scale)
    rois = rois.floor()
    rois[:, 3:] -= ((rois[:, 3:] - rois[:, 1:3] + 1) % 7 == 0).float()

    def by_slices(input: Tensor) -> Tensor:
        corners = rois[chosen, 1:].long().tolist()
        crops = (input[..., y1 : y2 + 1, x1 : x2 + 1] for x1, y1, x2, y2 in corners)
        return torch.cat([functional.adaptive_max_pool2d(crop, 7) for crop in crops])

    ours = partial(ops.roi_pool, boxes=rois, output_size=7)
    return Differentiable(ours, [input], by_slices, chosen, proportional=[0])


def pixel_nms(scale: int) -> Verified:
    boxes = regions.proposals(12_000 * scale, 800, 1333).round()
    scores, grown = torch.randperm(len(boxes)).float(), boxes + torch.tensor([0, 0, 1, 1])

    def overlaps(rows: Tensor, columns: Tensor) -> Any:
        return ops.box_iou(grown[rows], grown[columns])

    verify = partial(assert_greedy, scores=scores, overlaps=overlaps, threshold=0.7)
    return Verified(partial(ops.pixel_nms, boxes, scores, 0.7), verify)


def focal_loss(scale: int) -> Differentiable:
    logits = torch.randn(100_000 * scale, 80) - 3
    targets, rows = torch.randint(81, logits.shape[:1]), sample(len(logits))

    def plain(logits: Tensor) -> Tensor:
        is_class = targets[rows, None] == torch.arange(80)
        right = logits[rows].where(is_class, -logits[rows])
        return -(0.75 - is_class / 2) * (-right).sigmoid() ** 2 * functional.logsigmoid(right)

    return Differentiable(partial(ops.class_focal_loss, targets=targets), [logits], plain, rows)


TRIALS = [
    Trial("attention", "ms_deform_attn, 22,223 queries, 8 x 32", deformable_attention),
    Trial("attention", "dcnv3, (8, 56, 56, 64)", dcnv3),
    Trial("filters", "upfirdn2d, (2, 128, 257, 257), 4 x 4", upfirdn2d),
    Trial("filters", "fused_leaky_relu, (2, 128, 256, 256)", activation),
    Trial("flow", "correlation, (256, 48, 64), 21 x 21", correlation),
    Trial("flow", "warp, (8, 3, 384, 512)", warp),
    Trial("flow", "channel_norm, (8, 3, 384, 512)", channel_norm),
    Trial("regions", "roi_align, 512 boxes on (256, 200, 336)", roi_align),
    Trial("regions", "roi_pool, 128 boxes on (1024, 38, 50)", roi_pool),
    Trial("regions", "pixel_nms, 12,000 boxes on one image", pixel_nms),
    Trial("regions", "class_focal_loss, 100,000 x 80", focal_loss),
]
