"""The CPU's workloads and rivals, with their tensors on the GPU."""

from functools import partial

import torch

from bench.harness import Contest, Workload


def _prepare(workload: Workload) -> Contest:
    with torch.device("cuda"):
        return workload.prepare()


def on_gpu(workloads: list[Workload], *, without: tuple[str, ...]) -> list[Workload]:
    """Leave out those whose names hold any of `without`. The CPU's targets do not carry over."""
    return [
        Workload(workload.name, partial(_prepare, workload))
        for workload in workloads
        if not any(words in workload.name for words in without)
    ]
