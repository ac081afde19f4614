"""Farthest point sampling, beside torch_cluster and fpsample."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import Contest, Workload, peer, real_cloud


def _same_points(ours: Tensor, theirs: Tensor) -> None:
    """torch_cluster rounds distances in another way, which changes a few samples."""
    assert len(ours) == len(theirs)
    assert torch.isin(ours, theirs).float().mean() > 0.9


def batched(clouds: int, size: int, width: int = 3, dtype: torch.dtype = torch.float32) -> Contest:
    points = torch.rand(clouds * size, width, dtype=dtype)
    call = points, torch.arange(clouds).repeat_interleave(size), 0.5, False
    old = peer("torch_cluster")
    return Contest(
        partial(ops.fps, *call), {"torch_cluster": old and partial(old.fps, *call)}, _same_points
    )


def single(make: Callable[[], Tensor], ratio: float = 0.25) -> Contest:
    points, rival = make()[:, :3].contiguous(), peer("fpsample")
    ours = partial(ops.fps, points, None, ratio, False)
    if not rival:
        return Contest(ours)
    bucket = partial(rival.bucket_fps_kdline_sampling, points.numpy(), len(ours()), start_idx=0)
    rivals: dict[str, Any] = {f"fpsample, h={h}": partial(bucket, h=h) for h in (5, 7, 9)}
    return Contest(ours, rivals, partial(_same_cover, points))


def _same_cover(points: Tensor, ours: Tensor, theirs: Any) -> None:
    """fpsample starts elsewhere, but must leave the farthest point about as far away."""
    reaches = [
        ops.knn_padded(points[rows], points, 1)[1].max()
        for rows in (ours, torch.as_tensor(theirs.astype("int64")))
    ]
    torch.testing.assert_close(*reaches, rtol=0.1, atol=0)


def growth(make: Callable[[int], Tensor]) -> Contest:
    """Ten times the points may take twenty times as long."""
    large, small = (partial(ops.fps, make(size), None, 0.25, False) for size in (300_000, 30_000))
    return Contest(large, limits={"a tenth of the points": small})


_SHAPES: dict[str, Callable[[int], Tensor]] = {
    "uniform": lambda size: torch.rand(size, 3),
    "on a line": lambda size: torch.rand(size, 1) * torch.tensor([1.0, 2.0, 3.0]),
    "coincident": lambda size: torch.ones(size, 3),
}
WORKLOADS = [
    Workload("fps, 32 x 1,024 points", partial(batched, 32, 1024), 50),
    Workload("fps, bunny", partial(single, partial(real_cloud, "bunny")), 2),
    Workload("fps, nuscenes_sweep", partial(single, partial(real_cloud, "nuscenes_sweep"))),
    Workload(
        "fps, 64 of 300,000 points", partial(single, lambda: torch.rand(300_000, 3), 64 / 3e5)
    ),
    Workload("fps, 512 x 30 points", partial(batched, 512, 30)),
    Workload("fps, 2 x 4,096 points", partial(batched, 2, 4096)),
    Workload("fps, 32 x 1,024 points, float64", partial(batched, 32, 1024, 3, torch.float64)),
    Workload("fps, 8 x 1,024 points in 64 dimensions", partial(batched, 8, 1024, 64)),
    *(
        Workload(f"fps, 300,000 points, {name}", partial(growth, make), 1 / 20)
        for name, make in _SHAPES.items()
    ),
]
