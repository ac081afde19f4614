"""The family's formulas in plain PyTorch, for autograd to differentiate."""

import torch.nn.functional as F


def upfirdn2d(input, kernel, up=(1, 1), down=(1, 1), pad=(0, 0, 0, 0)):
    images, channels, height, width = input.shape
    stuffed = input.new_zeros(images * channels, 1, height * up[1], width * up[0])
    stuffed[..., :: up[1], :: up[0]] = input.flatten(0, 1)[:, None]
    grown = F.pad(stuffed, [max(value, 0) for value in pad])
    padded = F.pad(grown, [min(value, 0) for value in pad])
    planes = F.conv2d(padded, kernel.to(input).flip(0, 1)[None, None])[..., :: down[1], :: down[0]]
    return planes.reshape(images, channels, *planes.shape[2:])


def fused_leaky_relu(input, bias, negative_slope=0.2, scale=2**0.5):
    return scale * F.leaky_relu(input + bias.view(-1, *[1] * (input.dim() - 2)), negative_slope)
