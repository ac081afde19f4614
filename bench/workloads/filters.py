"""StyleGAN2's filter and activation, against PyTorch's own operators."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import sureops.torch as ops
from bench.harness import Call, Contest, Workload, with_backward


def resampling(
    shape: tuple[int, int, int, int] = (2, 128, 257, 257),
    up: int = 1,
    down: int = 1,
    separable: bool = True,
) -> Contest:
    input, taps = torch.randn(shape), torch.tensor([1.0, 3, 3, 1])
    kernel = torch.outer(taps, taps) / 64 if separable else torch.rand(4, 4)
    ours = partial(ops.upfirdn2d, input, kernel, up, down, (2, 1) if up > 1 else (1, 1))
    weight = (kernel if up > 1 else kernel.flip(0, 1)).expand(shape[1], 1, 4, 4).contiguous()
    convolve = F.conv_transpose2d if up > 1 else F.conv2d
    rivals: dict[str, Call | None] = {
        "depthwise conv2d": partial(convolve, input, weight, None, up * down, 1, groups=shape[1])
    }
    moved = input.nbytes * (1 + (up / down) ** 2)
    return Contest(ours, rivals, bytes_moved=moved)


def unfused(input: Tensor, bias: Tensor) -> Tensor:
    return F.leaky_relu(input + bias.view(-1, *[1] * (input.dim() - 2)), 0.2) * 2**0.5


def activation(shape: tuple[int, ...] = (2, 128, 256, 256)) -> Contest:
    inputs = torch.randn(shape), torch.randn(shape[1])
    return Contest(
        with_backward(ops.fused_leaky_relu, *inputs),
        {"PyTorch": with_backward(unfused, *inputs)},
        bytes_moved=5 * inputs[0].nbytes,
    )


WORKLOADS = [
    Workload("upfirdn2d, (2, 128, 257, 257), 4 x 4", resampling, 6),
    Workload("upfirdn2d, not separable", partial(resampling, separable=False)),
    Workload("upfirdn2d, down by 2", partial(resampling, (2, 128, 256, 256), down=2)),
    Workload("upfirdn2d, up by 2", partial(resampling, (2, 128, 128, 128), up=2)),
    Workload("upfirdn2d, (1, 32, 1025, 1025)", partial(resampling, (1, 32, 1025, 1025))),
    Workload("upfirdn2d, (4, 512, 65, 65)", partial(resampling, (4, 512, 65, 65))),
    Workload("upfirdn2d, (8, 512, 9, 9)", partial(resampling, (8, 512, 9, 9))),
    Workload("fused_leaky_relu, (2, 128, 256, 256), with backward", activation),
    Workload(
        "fused_leaky_relu, (8, 512, 4, 4), with backward", partial(activation, (8, 512, 4, 4))
    ),
]
