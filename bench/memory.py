"""Working memory beside its bound: the growth of the peak resident size, less the result. Linux."""

import ctypes
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

import sureops.torch as ops
from bench.harness import Call


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def scratch_and_result(call: Call) -> tuple[int, int]:
    ctypes.CDLL(None).malloc_trim(0)  # Or freed memory would be reused unseen.
    Path("/proc/self/clear_refs").write_text("5")
    before = _status_bytes("VmRSS")
    result = call()
    return max(0, _status_bytes("VmHWM") - before - result.nbytes), result.nbytes


def measure_memory() -> Iterator[tuple[str, int, int]]:
    """Yield each workload's name, its working memory and the bound, in bytes."""
    points = torch.rand(1_000_000, 3)
    for name, search in {
        "knn, k = 16": partial(ops.knn, points, points, 16),
        "radius 0.015": partial(ops.radius, points, points, 0.015),
        "nearest": partial(ops.nearest, points, points),
        "fps, a tenth kept": partial(ops.fps, points, ratio=0.1),
    }.items():
        scratch, result = scratch_and_result(search)
        yield f"{name}, a million points", scratch, 4 * points.nbytes + result

    video, offset = torch.randn(16, 64, 7, 32, 32), torch.randn(16, 81, 7, 32, 32)
    convolve = partial(ops.deform_conv3d, video, offset, torch.randn(64, 64, 3, 3, 3), padding=1)
    yield (
        "deform_conv3d, (16, 64, 7, 32, 32)",
        scratch_and_result(convolve)[0],
        3 * video.nbytes + 2**25,
    )
