"""Grouped products, against pyg-lib and the loops that PyG runs without it."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import sureops.torch as ops
from bench.harness import Call, Contest, Workload, peer, timed


def _roughly(ours: Any, theirs: Any) -> None:
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-2, check_stride=False)


def uneven(rows: int, segments: int) -> Tensor:
    cuts = torch.randint(rows + 1, (segments - 1,)).sort().values
    return torch.cat([cuts.new_zeros(1), cuts, cuts.new_full((1,), rows)])


def by_slices(inputs: Tensor, ptr: Tensor, other: Tensor) -> Tensor:
    """As PyG's HeteroLinear."""
    out = inputs.new_empty(inputs.shape[0], other.shape[2])
    for b, (start, end) in enumerate(pairwise(ptr.tolist())):
        out[start:end] = inputs[start:end] @ other[b]
    return out


def by_splitting(inputs: Tensor, ptr: Tensor, other: Tensor) -> Tensor:
    parts = zip(inputs.split(ptr.diff().tolist()), other, strict=True)
    return torch.cat([part @ matrix for part, matrix in parts])


def segments(rows: int, count: int, channels: tuple[int, int], backward: bool = True) -> Contest:
    inputs, other = torch.randn(rows, channels[0]), torch.randn(count, *channels)
    ptr, old = uneven(rows, count), peer("pyg_lib")

    def call(function: Callable[..., Tensor]) -> Call:
        return timed(backward, lambda x, weight: function(x, ptr, weight), inputs, other)

    rivals = {
        "pyg-lib": old and call(old.ops.segment_matmul),
        "PyG's loop": call(by_slices),
        "split and cat": call(by_splitting),
    }
    flops = (6 if backward else 2) * rows * channels[0] * channels[1]
    return Contest(call(ops.segment_matmul), rivals, _roughly, flops=flops)


def groups(rows: int, count: int, channels: int, backward: bool = True) -> Contest:
    """As PyG's HeteroDictLinear, which keeps each weight transposed."""
    sizes = uneven(rows, count).diff().tolist()
    xs = [torch.randn(size, channels, requires_grad=backward) for size in sizes]
    weights = [torch.randn(channels, channels, requires_grad=backward) for _ in sizes]
    biases = [torch.randn(channels, requires_grad=backward) for _ in sizes]
    seeds, old = [torch.randn(size, channels) for size in sizes], peer("pyg_lib")

    def finished(outs: list[Tensor]) -> list[Tensor]:
        grads = torch.autograd.grad(outs, xs + weights + biases, seeds) if backward else ()
        return [*outs, *grads]

    def call(function: Callable[..., list[Tensor]]) -> Call:
        return lambda: finished(function(xs, [weight.t() for weight in weights], biases))

    rivals = {
        "pyg-lib": old and call(old.ops.grouped_matmul),
        "PyG's loop": lambda: finished(list(map(F.linear, xs, weights, biases))),
    }
    flops = (6 if backward else 2) * rows * channels**2
    return Contest(call(ops.grouped_matmul), rivals, _roughly, flops=flops)


def segment_rows(rows: int, count: int, *channels: int) -> list[Workload]:
    name = f"segment_matmul, {rows:,} rows in {count:,} segments, {channels[0]} to {channels[1]}"
    prepare = partial(segments, rows, count, (channels[0], channels[1]))
    return [Workload(name, partial(prepare, False)), Workload(f"{name}, with backward", prepare)]


def group_rows(rows: int, count: int, channels: int) -> list[Workload]:
    name = f"grouped_matmul, {rows:,} rows in {count} groups, {channels} channels"
    prepare = partial(groups, rows, count, channels)
    return [Workload(name, partial(prepare, False)), Workload(f"{name}, with backward", prepare)]


WORKLOADS = [
    *segment_rows(50_000, 32, 64, 64),
    *segment_rows(5_000, 200, 32, 32),
    *segment_rows(20_000, 8, 100, 50),
    *segment_rows(20_000, 4, 256, 256),
    *group_rows(1_000, 16, 64),
    *group_rows(20_000, 16, 64),
    *group_rows(10_000, 12, 256),
]
