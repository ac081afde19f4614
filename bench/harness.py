"""Timing of one workload: interleaved, best of several, results compared."""

import importlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import sureops

Call = Callable[[], Any]
_SAMPLE_SECONDS = 0.002
_ROUNDS = (3, 30)


def close(ours: Any, theirs: Any) -> None:
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-3, check_stride=False)


def close_in_16_bits(ours: Any, theirs: Any) -> None:
    """Rivals round a 16-bit sum at every step."""
    torch.testing.assert_close(ours, theirs, rtol=0.1, atol=1.0)


def close_to_scale(ours: Any, theirs: Any) -> None:
    """For tuples of long float32 sums, whose rounding follows the largest of them."""
    for a, b in zip(ours, theirs, strict=True):
        torch.testing.assert_close(a, b, rtol=1e-3, atol=1e-4 * float(b.detach().abs().max()))


def close_in_norm(ours: Any, theirs: Any) -> None:
    """For tuples in which rounding moves a few values across a kink, or changes a maximum."""
    for mine, other in zip(ours, theirs, strict=True):
        error = float((mine - other).norm() / other.norm())
        assert error < 0.02, f"a tensor of shape {tuple(mine.shape)} is off by {error:.1%}"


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


def timed(backward: bool, function: Callable[..., torch.Tensor], *inputs: torch.Tensor) -> Call:
    return with_backward(function, *inputs) if backward else partial(function, *inputs)


def use_threads(count: int) -> str:
    """Give every side `count` threads, and return a title for the table."""
    os.environ["OMP_NUM_THREADS"] = str(count)  # For rivals that are yet to load.
    torch.set_num_threads(count)
    sureops.set_num_threads(count)
    return f"sureops on {sureops.isa()}, PyTorch {torch.__version__}, {count} threads"


def show_error(error: Exception) -> str:
    """Return the text of a failed row's cell."""
    if isinstance(error, MissingDataError):
        return f"skipped: {error}"
    what = "RESULTS DIFFER" if isinstance(error, AssertionError) else type(error).__name__
    return f"{what}: {' '.join(str(error).split())[:200]}"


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
