"""The learned shift over shapes and layouts, beside grid_sample."""

from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

import sureops.torch as ops
from bench.harness import Contest, Workload


def _sampled(planes: Tensor, xpos: Tensor, ypos: Tensor) -> Tensor:
    """Each channel has its own grid, so channels become the batch."""
    frames, joints = planes.shape[2:]
    x = (2 * (torch.arange(joints) + xpos[:, None, None]) + 1) / joints - 1
    y = (2 * (torch.arange(frames)[:, None] + ypos[:, None, None]) + 1) / frames - 1
    grid = torch.stack(torch.broadcast_tensors(x, y), -1)
    return grid_sample(planes.transpose(0, 1), grid, align_corners=False).transpose(0, 1)


def contest(shape: tuple[int, ...], layout: torch.memory_format) -> Contest:
    planes = torch.randn(shape).contiguous(memory_format=layout)
    args = planes, torch.randn(shape[1]), torch.randn(shape[1])
    return Contest(partial(ops.shift, *args), {"grid_sample": partial(_sampled, *args)})


_SHAPES = [(8, 16, 100, 25), (64, 64, 4, 4), (64, 64, 50, 1), (64, 64, 1, 25), (2, 3, 200, 300)]
WORKLOADS = [
    Workload(f"shift, {shape}{label}", partial(contest, shape, layout))
    for shape in _SHAPES
    for label, layout in [("", torch.contiguous_format), (", channels-last", torch.channels_last)]
]
