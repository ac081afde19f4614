"""A layer of PointNet's shared MLP, beside PyTorch's layers and three ways to pool."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import batch_norm, linear

import sureops.torch as ops
from bench.harness import Contest, Workload, close_in_norm, peer, with_backward
from bench.workloads.messages import maximum_by_row


def fused(index: Tensor | None, groups: int | None, input: Tensor, weight: Tensor) -> Tensor:
    options: dict[str, Any] = {"normalize": True, "negative_slope": 0}
    out: Tensor = ops.shared_mlp_layer(input, weight, None, index, groups, **options)[0]
    return out


def layer(rows: int, before: int, after: int, groups: int | None) -> Contest:
    """Batch norm, ReLU and a linear map, then the maximum over each of `groups`, if any."""
    inputs = torch.randn(rows, before), torch.randn(after, before) / before**0.5
    index, old = None, peer("torch_scatter")
    pools: dict[str, Any] = {"PyTorch": lambda y: y}
    if groups:
        index = row = torch.randint(groups, (rows,)).sort().values
        ptr = ops.ind2ptr(row, groups)
        pools = {
            "PyTorch": partial(maximum_by_row, row=row, rows=groups),
            "PyTorch, scatter_max": old and (lambda y: old.scatter_max(y, row, 0, None, groups)[0]),
            "PyTorch, segment_csr": old and partial(old.segment_csr, indptr=ptr, reduce="max"),
        }

    def plain(pool: Any, input: Tensor, weight: Tensor) -> Any:
        return pool(linear(batch_norm(input, None, None, training=True).relu_(), weight))

    return Contest(
        with_backward(partial(fused, index, groups), *inputs),
        {
            name: pool and with_backward(partial(plain, pool), *inputs)
            for name, pool in pools.items()
        },
        close_in_norm,
    )


WORKLOADS = [
    Workload(
        f"shared_mlp_layer with backward, {rows:,} rows, {before} to {after}"
        + (f", into {groups:,}" if groups else ""),
        partial(layer, rows, before, after, groups),
    )
    for rows, before, after, groups in [
        (88_000, 64, 128, 8192),
        (88_000, 64, 64, None),
        (4096, 512, 1024, 32),
        (200, 8, 16, 10),
    ]
]
