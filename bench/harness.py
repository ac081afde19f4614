"""Timing of one workload: interleaved, best of several, results compared."""

import importlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

Call = Callable[[], Any]
_SAMPLE_SECONDS = 0.002
_ROUNDS = (3, 30)


def close(ours: Any, theirs: Any) -> None:
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-3, check_stride=False)


@dataclass
class Contest:
    """`compare(ours, theirs)` raises if a rival's result differs.

    A rival that is not installed is None. `limits` are timed like rivals, but compute something
    else, such as a copy. `bytes_moved` and `flops` are the least that the work needs.
    """

    ours: Call
    rivals: dict[str, Call | None] = field(default_factory=dict)
    compare: Callable[[Any, Any], None] = close
    limits: dict[str, Call] = field(default_factory=dict)
    bytes_moved: float = 0
    flops: float = 0


@dataclass
class Workload:
    """`target` is the ratio to reach. A workload without one runs only with --all or by name."""

    name: str
    prepare: Callable[[], Contest]
    target: float | None = None


class MissingDataError(Exception):
    """The workload is skipped."""


def peer(name: str) -> Any:
    """Return a rival's module, or None if it does not import."""
    try:
        return importlib.import_module(name)
    except (ImportError, OSError, RuntimeError):
        return None


def real_cloud(name: str) -> torch.Tensor:
    """Load "bunny", "kitti_000008" or "nuscenes_sweep", which may not be redistributed."""
    folder, file = os.environ.get("SUREOPS_DATA"), f"points/{name}.npy"
    if not folder or not Path(folder, file).exists():
        raise MissingDataError(f"needs $SUREOPS_DATA/{file}; see docs/testing.md")
    return torch.from_numpy(np.load(Path(folder, file)))


def with_backward(function: Callable[..., torch.Tensor], *inputs: torch.Tensor) -> Call:
    """Return a call that gives the result of `function` and its gradients for `inputs`."""
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    seeds: list[torch.Tensor] = []

    def call() -> tuple[torch.Tensor, ...]:
        result = function(*leaves)
        if not seeds:
            generator = torch.Generator().manual_seed(0)
            seeds.append(torch.randn(result.shape, generator=generator).to(result))
        return result.detach(), *torch.autograd.grad(result, leaves, seeds)

    return call


def show_time(seconds: float) -> str:
    return f"{seconds * 1e6:.3g} µs" if seconds < 0.9995e-3 else f"{seconds * 1e3:.4g} ms"


def _seconds(call: Call, repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def measure(contest: Contest, budget: float) -> dict[str, float]:
    """Return the best seconds per call of "sureops", each rival and each limit."""
    rivals = {name: call for name, call in contest.rivals.items() if call}
    expected = contest.ours()
    for call in rivals.values():
        contest.compare(expected, call())
    del expected

    calls = {"sureops": contest.ours, **rivals, **contest.limits}
    best = {name: _seconds(call, 1) for name, call in calls.items()}
    deadline = time.perf_counter() + budget
    for round_number in range(_ROUNDS[1]):
        if round_number >= _ROUNDS[0] and time.perf_counter() > deadline:
            break
        fastest_rival = min((best[name] for name in rivals), default=0.0)
        for name, call in calls.items():
            if name in rivals and best[name] > max(3 * fastest_rival, 0.2):
                continue  # Slow, and out of the race.
            repeats = max(1, int(_SAMPLE_SECONDS / best[name]))
            for _ in range(3 if best[name] < 0.05 else 1):
                best[name] = min(best[name], _seconds(call, repeats))
    return best
