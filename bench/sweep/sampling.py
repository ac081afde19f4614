"""Farthest point sampling over sizes, counts, widths, batches and kinds of data."""

from functools import partial
from typing import Any

import numpy as np
import torch

import sureops.torch as ops
from bench.harness import Call, Contest, Workload, peer
from bench.sweep._clouds import KINDS
from bench.workloads.sampling import batched

_MAX_BUCKET_WIDTH = 8  # Of fpsample.
_MAX_SCAN = 1 << 27  # Beyond this, a scan of every point only loses time.


def single(kind: str, size: int, width: int, count: int) -> Contest:
    x, fpsample, cluster = KINDS[kind](size, width), peer("fpsample"), peer("torch_cluster")
    rivals: dict[str, Call | None] = {}
    if width <= _MAX_BUCKET_WIDTH and kind != "duplicates":
        rivals["fpsample, buckets"] = fpsample and partial(
            fpsample.bucket_fps_kdline_sampling, x.numpy(), count, h=5, start_idx=0
        )
    if not rivals or size * width * count <= _MAX_SCAN:
        rivals["fpsample"] = fpsample and partial(fpsample.fps_sampling, x.numpy(), count, 0)
    if size * width * count <= _MAX_SCAN // 8:
        rivals["torch_cluster"] = cluster and partial(cluster.fps, x, None, count / size, False)

    def reach(rows: Any) -> torch.Tensor:
        samples = x[torch.from_numpy(np.asarray(rows).astype(np.int64))]
        return torch.max(ops.knn_padded(samples, x, 1)[1])

    def compare(ours: Any, theirs: Any) -> None:
        """Rivals may start elsewhere, and any two runs are within a factor of 2."""
        assert reach(ours) <= 2 * reach(theirs) + 1e-6

    return Contest(partial(ops.fps_by_count, x, count, None, False), rivals, compare)


def _row(kind: str, size: int, width: int, count: int) -> Workload:
    name = f"fps, {count:,} of {size:,} x {width}, {kind}"
    return Workload(name, partial(single, kind, size, width, count))


WORKLOADS = [
    *[_row(kind, 10_000, 3, 2000) for kind in KINDS],
    *[_row("uniform", 200_000, 3, count) for count in (2, 16)],
    *[_row("uniform", 20_000, width, 5000) for width in (1, 2)],
    *[_row(kind, 8000, width, 800) for kind in ("uniform", "surface") for width in (6, 8, 9, 32)],
    *[_row("uniform", 500, 1024, 20), _row("uniform", 64, 3, 8)],
    *[
        Workload(f"fps, {clouds:,} x {size} x {width}", partial(batched, clouds, size, width))
        for clouds, size, width in ((2000, 2, 3), (200, 20, 3), (200, 4, 256))
    ],
]
