"""Deformable convolution, beside torchvision, tvdcn, grid_sample and a dense convolution."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import sureops.torch as ops
from bench.harness import Call, Contest, Workload, peer, timed

IMAGES, VIDEOS = (4, 64, 64, 64), (4, 64, 7, 32, 32)


def with_grid_sample(input: Tensor, offset: Tensor, weight: Tensor) -> Tensor:
    """A 3x3x3 layer with one group of each kind: one resampling and one product for each tap."""
    size = input.shape[2:]
    steps = [torch.arange(n, device=input.device) - 1.0 for n in size]
    home = torch.stack(torch.meshgrid(*steps, indexing="ij"), -1)
    scale = 2 / (input.new_tensor(size) - 1)
    result = input.new_zeros(len(input), len(weight), size.numel())
    for tap, shift in zip(itertools.product(range(3), repeat=3), offset.split(3, 1), strict=True):
        grid = ((home + input.new_tensor(tap) + shift.movedim(1, -1)) * scale - 1).flip(-1)
        samples = functional.grid_sample(input, grid, align_corners=True)
        result = result + weight[:, :, tap[0], tap[1], tap[2]] @ samples.flatten(2)
    return result.view(*result.shape[:2], *size)


def _call_like_torchvision(
    function: Callable[..., Tensor], *tensors: Tensor, **geometry: tuple[int, ...]
) -> Tensor:
    return function(*tensors[:4], mask=tensors[4] if tensors[4:] else None, **geometry)


def _nearly_all_close(ours: Any, theirs: Any) -> None:
    """grid_sample rounds its coordinates, so a few samples get the slope of the next cell."""
    for mine, other in zip(
        *[r if isinstance(r, tuple) else (r,) for r in (ours, theirs)], strict=True
    ):
        scale = float(other.abs().mean())
        differing = ~torch.isclose(mine, other, rtol=1e-2, atol=1e-2 * scale)
        assert differing.float().mean() < 1e-4, f"{int(differing.sum())} values differ"


def contest(
    shape: tuple[int, ...],
    *,
    filters: int | None = None,
    groups: int = 1,
    offset_groups: int = 1,
    kernel: int = 3,
    stride: int = 1,
    dilation: int = 1,
    spread: float = 1,
    modulated: bool = False,
    backward: bool = False,
    dense: bool = False,
    level: bool = False,
    dtype: torch.dtype = torch.float32,
    channels_last: bool = False,
) -> Contest:
    """Time a layer whose offsets have a deviation of `spread`. `modulated` adds a bias and a mask.

    `dense` sets it against an ordinary convolution instead of its rivals, and `level` leaves the
    first axis undisplaced.
    """
    axes, (images, channels, *size) = len(shape) - 2, shape
    filters = filters or channels
    taps, out = kernel**axes, [(n - 1) // stride + 1 for n in size]
    settings = {"stride": stride, "padding": kernel // 2 * dilation, "dilation": dilation}
    geometry = {name: (value,) * axes for name, value in settings.items()}
    input = torch.randn(shape)
    offset = torch.randn(images, offset_groups * taps * axes, *out) * spread
    weight = torch.randn(filters, channels // groups, *[kernel] * axes) / (taps * channels) ** 0.5
    tensors = [input, offset, weight]
    if modulated:
        tensors += [torch.randn(filters), torch.rand(images, offset_groups * taps, *out)]
    if level:
        offset[:, ::axes] = 0
    if channels_last:
        tensors = [
            t.movedim(1, -1).contiguous().movedim(-1, 1) if t.dim() > 1 else t for t in tensors
        ]
    tensors = [tensor.to(dtype) for tensor in tensors]

    def like_torchvision(function: Callable[..., Tensor]) -> Call:
        return timed(backward, partial(_call_like_torchvision, function, **geometry), *tensors)

    name = f"deform_conv{axes}d"
    ours = like_torchvision(getattr(ops, name))
    flops = 2.0 * weight.numel() * images * offset[0, 0].numel() * (3 if backward else 1)
    if dense:
        convolve = partial(getattr(functional, f"conv{axes}d"), groups=groups, **geometry)
        limit = timed(backward, convolve, tensors[0], tensors[2])
        return Contest(ours, limits={f"dense conv{axes}d": limit}, flops=flops)

    torchvision, tvdcn = peer("torchvision.ops"), peer("tvdcn")
    rivals: dict[str, Call | None] = {}
    if axes == 2:
        rivals["torchvision"] = torchvision and like_torchvision(torchvision.deform_conv2d)
    else:
        rivals["grid_sample"] = timed(backward, with_grid_sample, *tensors)
    # Its backward pass fails without a mask and a bias.
    neutral = (torch.ones_like(tensors[1][:, ::axes]), tensors[2].new_zeros(filters)) * backward

    def with_tvdcn(x: Tensor, o: Tensor, w: Tensor, *bias_and_mask: Tensor) -> Any:
        mask_and_bias = bias_and_mask[::-1] or neutral
        return getattr(tvdcn, name)(x, w, o, *mask_and_bias, groups=groups, **geometry)

    rivals["tvdcn"] = tvdcn and timed(backward, with_tvdcn, *tensors)
    return Contest(ours, rivals, _nearly_all_close, flops=flops)


def _row(
    title: str, shape: tuple[int, ...], target: float | None = None, **options: Any
) -> Workload:
    words = [f"deform_conv{len(shape) - 2}d", str(shape), title]
    words += ["with backward"] * options.get("backward", False)
    words += ["against dense"] * options.get("dense", False)
    return Workload(", ".join(filter(None, words)), partial(contest, shape, **options), target)


_AROUND: list[tuple[str, tuple[int, ...], dict[str, Any]]] = [
    ("RGB", (4, 3, 128, 128), {"filters": 32}),
    ("one channel", (4, 1, 128, 128), {}),
    ("depthwise", (4, 128, 32, 32), {"groups": 128}),
    ("32 groups", (2, 256, 28, 28), {"groups": 32}),
    ("8 offset groups", (2, 64, 64, 64), {"offset_groups": 8}),
    ("an offset group per channel", (2, 16, 64, 64), {"offset_groups": 16}),
    ("wide", (2, 512, 7, 7), {}),
    ("tiny", (1, 8, 8, 8), {}),
    ("one large image", (1, 32, 256, 256), {}),
    ("float64", (2, 64, 32, 32), {"dtype": torch.float64}),
    ("channels last", (2, 64, 64, 64), {"channels_last": True}),
]
WORKLOADS = [
    *[_row("", shape, 8, backward=b) for shape in (IMAGES, VIDEOS) for b in (False, True)],
    *[_row("", shape, 0.5, dense=True) for shape in (IMAGES, VIDEOS)],
    *[_row("", shape, dense=True, backward=True) for shape in (IMAGES, VIDEOS)],
    _row("time undisplaced", VIDEOS, dense=True, level=True),
    _row("bfloat16", IMAGES, dense=True, dtype=torch.bfloat16),
    _row("depthwise", (2, 32, 16, 32, 32), 0.5, dense=True, groups=32),
    *[
        _row(title, shape, backward=backward, **options)
        for title, shape, options in _AROUND
        for backward in (False, True)
    ],
]
