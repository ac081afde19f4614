"""The family's formulas in plain PyTorch, for autograd to differentiate."""

import torch
import torch.nn.functional as F


def read(input, rows, columns):
    """input[:, :, rows][..., columns], with zeros beyond the edges."""
    height, width = input.shape[2:]
    padded = F.pad(input, (1, 1, 1, 1))
    return padded[:, :, rows.clamp(-1, height) + 1][..., columns.clamp(-1, width) + 1]


def sum_products(input1, input2, rows, columns, shifts_y, shifts_x):
    """`rows` and `columns` hold the pixel of each tap and output."""

    def windows(input, dy, dx):
        pixels = read(input, rows.flatten() + dy, columns.flatten() + dx)
        return pixels.view(*input.shape[:2], *rows.shape, *columns.shape)

    first = windows(input1, 0, 0)
    planes = [(first * windows(input2, y, x)).sum((1, 2, 4)) for y in shifts_y for x in shifts_x]
    return torch.stack(planes, 1).unflatten(1, (len(shifts_y), len(shifts_x)))


def correlation(
    input1,
    input2,
    kernel_size=(1, 1),
    patch_size=(1, 1),
    stride=(1, 1),
    padding=(0, 0),
    dilation=(1, 1),
    dilation_patch=(1, 1),
):
    pixels, shifts = [], []
    for a, size in enumerate(input1.shape[2:]):
        taps = torch.arange(kernel_size[a]) * dilation[a]
        starts = torch.arange(-padding[a], size + padding[a] - taps[-1], stride[a])
        pixels.append(taps[:, None] + starts)
        shifts.append((torch.arange(patch_size[a]) - (patch_size[a] - 1) // 2) * dilation_patch[a])
    return sum_products(input1, input2, *pixels, *shifts)


def flownet_correlation(input1, input2, pad, kernel, reach, stride1, stride2):
    radius = kernel // 2
    taps = torch.arange(-radius, radius + 1)[:, None] + reach - pad
    spans = [size + 2 * pad - 2 * (radius + reach) for size in input1.shape[2:]]
    pixels = [taps + torch.arange(0, span, stride1) for span in spans]
    shifts = torch.arange(-(reach // stride2), reach // stride2 + 1) * stride2
    sums = sum_products(input1, input2, *pixels, shifts, shifts)
    return sums.flatten(1, 2) / (input1.shape[1] * kernel**2)


def warp(input, flow, mode="bilinear"):
    height, width = input.shape[2:]
    x, y = flow[:, :1] + torch.arange(width), flow[:, 1:] + torch.arange(height)[:, None]

    def at(row, column):
        index = (row.clamp(0, height - 1) * width + column.clamp(0, width - 1)).long()
        return input.flatten(2).gather(2, index.expand_as(input).flatten(2)).view_as(input)

    if mode == "nearest":
        return at((y + 0.5).floor(), (x + 0.5).floor()) + 0 * x
    left, top = x.floor(), y.floor()
    rows = [at(row, left).lerp(at(row, left + 1), x - left) for row in (top, top + 1)]
    return rows[0].lerp(rows[1], y - top)
