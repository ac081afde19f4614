"""The CPU's workloads and rivals, with their tensors on the GPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from bench.harness import Contest, Workload


def prepare_on_gpu(prepare: Callable[..., Contest], *args: Any, **options: Any) -> Contest:
    with torch.device("cuda"):
        return prepare(*args, **options)


def on_gpu(workloads: list[Workload], *, without: tuple[str, ...] = ()) -> list[Workload]:
    """Leave out those whose names hold any of `without`. The CPU's targets do not carry over."""
    return [
        Workload(workload.name, partial(prepare_on_gpu, workload.prepare))
        for workload in workloads
        if not any(words in workload.name for words in without)
    ]
