from functools import partial

import torch

import sureops.torch as ops
from bench.harness import Contest, Workload

ROWS, SLOTS = 1_000_000, 50_000


def _scatter(reduce: str, channels: int, ordered: bool) -> Contest:
    src = torch.randn(ROWS, channels, device="cuda")
    index = torch.randint(SLOTS, (ROWS,), device="cuda")
    index = index.sort().values if ordered else index
    spread = index[:, None].expand_as(src)

    def theirs() -> torch.Tensor:
        out = src.new_zeros(SLOTS, channels)
        if reduce == "sum":
            return out.index_add_(0, index, src)
        name = "amax" if reduce == "max" else reduce
        return out.scatter_reduce_(0, spread, src, name, include_self=False)

    return Contest(lambda: ops.scatter(src, index, 0, None, SLOTS, reduce), {"PyTorch": theirs})


WORKLOADS = [
    Workload(
        f"scatter {reduce}, {channels} channels, {'sorted' if ordered else 'unsorted'}",
        partial(_scatter, reduce, channels, ordered),
        target=1,
    )
    for reduce in ("sum", "mean", "max")
    for channels in (1, 64)
    for ordered in (False, True)
]
