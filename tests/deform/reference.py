"""The definition in plain PyTorch, and random layers to compare on."""

import itertools
import math
from dataclasses import dataclass

import torch

import sureops.torch as ops

NAMES = ("input", "offset", "weight", "bias", "mask")


def _sample(input, coordinates, rim_inside):
    """Interpolate [N, Q, C / Q, *size] at one [N, Q, 1, P] coordinate for each axis."""
    size = input.shape[3:]
    inside = True
    for p, length in zip(coordinates, size, strict=True):
        inside = inside & (p >= -1 if rim_inside else p > -1) & (p < length)
    coordinates = [torch.where(inside, p, 0) for p in coordinates]
    padded = torch.nn.functional.pad(input, [1, 1] * len(size)).flatten(3)
    total = 0
    for corner in itertools.product((0, 1), repeat=len(size)):
        cell, share = 0, 1
        for p, side, length in zip(coordinates, corner, size, strict=True):
            low = p.detach().floor()
            cell = cell * (length + 2) + low.long() + side + 1
            share = share * (p - low if side else 1 - (p - low))
        total = total + share * padded.gather(3, cell.expand(-1, -1, input.shape[2], -1))
    return torch.where(inside, total, 0)


def deform_conv(input, offset, weight, bias, mask, stride, padding, dilation, rim_inside=True):
    axes, out, kernel = input.dim() - 2, offset.shape[2:], weight.shape[2:]
    taps = math.prod(kernel)
    offset = offset.flatten(2).unflatten(1, (-1, 1, taps, axes))
    input = input.unflatten(1, (offset.shape[1], -1))
    positions = torch.cartesian_prod(*map(torch.arange, out))
    columns = []
    for k, tap in enumerate(itertools.product(*map(range, kernel))):
        coordinates = [
            positions[:, a] * stride[a] - padding[a] + tap[a] * dilation[a] + offset[:, :, :, k, a]
            for a in range(axes)
        ]
        columns.append(_sample(input, coordinates, rim_inside))
    columns = torch.stack(columns, 3)
    if mask is not None:
        columns = columns * mask.flatten(2).unflatten(1, (-1, 1, taps))
    columns = columns.flatten(1, 3).unflatten(1, (-1, weight[0].numel()))
    result = weight.flatten(1).unflatten(0, (columns.shape[1], -1)) @ columns
    result = result.flatten(1, 2)
    return (result if bias is None else result + bias[:, None]).unflatten(2, out)


@dataclass
class Layer:
    size: tuple = (5, 6)
    channels: int = 4
    filters: int = 6
    groups: int = 1
    offset_groups: int = 1
    images: int = 2
    kernel: tuple = (3, 3, 3)
    stride: tuple = (1, 1, 1)
    padding: tuple = (1, 1, 1)
    dilation: tuple = (1, 1, 1)

    @property
    def settings(self):
        return [values[: len(self.size)] for values in (self.stride, self.padding, self.dilation)]

    def tensors(self, dtype=torch.float32):
        """Offsets are multiples of 1/16, so no dtype rounds a sample into another cell."""
        kernel = self.kernel[: len(self.size)]
        out = [
            (n + 2 * p - d * (k - 1) - 1) // s + 1
            for n, k, s, p, d in zip(self.size, kernel, *self.settings, strict=True)
        ]
        taps = self.offset_groups * math.prod(kernel)
        weight = torch.randn(self.filters, self.channels // self.groups, *kernel)
        tensors = (
            torch.randn(self.images, self.channels, *self.size),
            (torch.randn(self.images, taps * len(out), *out) * 24).round() / 16,
            weight / weight[0].numel() ** 0.5,
            torch.randn(self.filters),
            torch.randn(self.images, taps, *out),
        )
        return [tensor.to(dtype) for tensor in tensors]

    def ours(self, input, offset, weight, bias=None, mask=None):
        function = ops.deform_conv2d if len(self.size) == 2 else ops.deform_conv3d
        return function(input, offset, weight, bias, *self.settings, mask)

    def reference(self, input, offset, weight, bias=None, mask=None, **options):
        return deform_conv(input, offset, weight, bias, mask, *self.settings, **options)


def seed_for(result):
    generator = torch.Generator().manual_seed(1)
    return (torch.randint(-8, 9, result.shape, generator=generator) / 8).to(result.dtype)


def with_gradients(function, tensors, layout=lambda seed: seed):
    leaves = [tensor.detach().requires_grad_() for tensor in tensors]
    result = function(*leaves)
    return result.detach(), *torch.autograd.grad(result, leaves, layout(seed_for(result)))


def assert_matches_reference(layer, tensors):
    tolerances = {torch.float64: 1e-12, torch.float32: 2e-5, torch.float16: 1e-3}
    expected = with_gradients(layer.reference, [tensor.double() for tensor in tensors])
    actual = with_gradients(layer.ours, tensors)
    for ours, theirs, like in zip(actual, expected, [tensors[0], *tensors], strict=True):
        assert ours.dtype == like.dtype
        assert ours.is_contiguous()
        scale = max(1, float(theirs.abs().max()))
        atol = tolerances.get(ours.dtype, 8e-3) * scale
        torch.testing.assert_close(ours.double(), theirs, rtol=0, atol=atol)
