"""The learned shift, against its limit: a copy of the tensor."""

from functools import partial
from typing import Any

import torch

import sureops.torch as ops
from bench.harness import Contest, Workload, with_backward


def contest(
    shape: tuple[int, int, int, int] = (32, 64, 300, 25),
    *,
    stride: int = 1,
    channels_last: bool = False,
    backward: bool = False,
    dtype: torch.dtype = torch.float32,
    sideways: float = 3e-10,
    position_grad: str = "sign",
) -> Contest:
    """By default the positions are like those of a trained Shift-GCN."""
    layout = torch.channels_last if channels_last else torch.contiguous_format
    input = torch.randn(shape).to(dtype).contiguous(memory_format=layout)
    xpos, ypos = (sideways * torch.randn(shape[1])).to(dtype), 1.6 * torch.randn(shape[1]).to(dtype)
    shift = partial(ops.shift, stride=stride, position_grad=position_grad)
    if backward:
        limits = {"two clones": lambda: (input.clone(), input.clone())}
        moved = input.nbytes * (3 + 2 / stride)
        return Contest(with_backward(shift, input, xpos, ypos), limits=limits, bytes_moved=moved)
    moved = input.nbytes * (1 + 1 / stride)
    return Contest(
        partial(shift, input, xpos, ypos), limits={"clone": input.clone}, bytes_moved=moved
    )


def row(name: str, target: float | None = None, **options: Any) -> Workload:
    return Workload(f"shift, {name}", partial(contest, **options), target)


WORKLOADS = [
    row("(32, 64, 300, 25)", 0.8),
    row("channels-last", 0.7, channels_last=True),
    row("with backward", backward=True),
    row("channels-last with backward", channels_last=True, backward=True),
    row("(32, 256, 75, 25), channels-last", shape=(32, 256, 75, 25), channels_last=True),
    row("stride 2", stride=2),
    row("stride 2 with backward", stride=2, backward=True),
    row("one clip", shape=(2, 64, 300, 25)),
    row("one clip, channels-last", shape=(2, 64, 300, 25), channels_last=True),
    row("3 channels, channels-last", shape=(64, 3, 300, 25), channels_last=True),
    row("along the joints too", sideways=1.0),
    row("exact gradients", backward=True, position_grad="exact"),
    row("float64", dtype=torch.float64),
    row("bfloat16", dtype=torch.bfloat16),
    row("bfloat16, channels-last", dtype=torch.bfloat16, channels_last=True),
]
