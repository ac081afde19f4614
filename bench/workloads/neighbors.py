"""Neighbour searches, beside pykdtree, SciPy, torch_cluster and plain PyTorch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import Call, Contest, Workload, peer, real_cloud

# The points, and the size of each cloud.
Clouds = Callable[[], tuple[Tensor, list[int]]]
_TREE_WIDTH = 16  # Beyond this, the rivals' trees only lose time.


def scan(name: str, dtype: torch.dtype = torch.float32) -> Clouds:
    def load() -> tuple[Tensor, list[int]]:
        points = real_cloud(name).to(dtype)
        return points, [len(points)]

    return load


def uniform(*sizes: int, width: int = 3) -> Clouds:
    return lambda: (torch.rand(sum(sizes), width), list(sizes))


def line(size: int) -> Clouds:
    return lambda: (torch.rand(size, 1).repeat(1, 3), [size])


def shapes(count: int, size: int) -> Clouds:
    """Subsets of a scanned surface, scaled into [-1, 1], as PointNet++ sees them."""

    def load() -> tuple[Tensor, list[int]]:
        points = real_cloud("bunny")
        points = points - points.mean(0)
        rows = torch.cat([torch.randperm(len(points))[:size] for _ in range(count)])
        return points[rows] / points.abs().max(), [size] * count

    return load


def _split(clouds: Clouds, step: int) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
    """Return the points, every `step`-th of them as queries, and their batch vectors."""
    x, sizes = clouds()
    y = x[::step].contiguous()
    if len(sizes) == 1:
        return x, y, None, None
    batch = torch.repeat_interleave(torch.tensor(sizes))
    return x, y, batch, batch[::step].contiguous()


def _cdist_topk(x: Tensor, y: Tensor, clouds: int, k: int) -> Tensor:
    x, y = x.view(clouds, -1, x.shape[1]), y.view(clouds, -1, y.shape[1])
    first = torch.arange(clouds).view(-1, 1, 1) * x.shape[1]
    return torch.cdist(y, x).topk(k, largest=False).indices + first


def tree_rivals(x: Tensor, y: Tensor, k: int) -> dict[str, Call | None]:
    pykdtree, scipy = peer("pykdtree.kdtree"), peer("scipy.spatial")
    points, queries, threads = x.numpy(), y.numpy(), torch.get_num_threads()
    return {
        "pykdtree": pykdtree and (lambda: pykdtree.KDTree(points).query(queries, k)[1]),
        "scipy": scipy and (lambda: scipy.cKDTree(points).query(queries, k, workers=threads)[1]),
    }


def same_distances(x: Tensor, y: Tensor, *both: Any, rtol: float = 1e-3) -> None:
    """Compare two tables of rows of `x`, for some of `y`. Rivals break ties in their own ways."""
    tables = (
        torch.from_numpy(np.asarray(index).astype(np.int64)).view(len(y), -1) for index in both
    )
    ours, theirs = ((x[rows[::37]] - y[::37, None]).norm(dim=2) for rows in tables)
    torch.testing.assert_close(ours, theirs, rtol=rtol, atol=rtol / 10)


def knn(clouds: Clouds, k: int, *, step: int = 1, padded: bool = False) -> Contest:
    x, y, batch_x, batch_y = _split(clouds, step)
    cluster = peer("torch_cluster")
    rivals: dict[str, Call | None] = {}
    if batch_x is None and x.shape[1] <= _TREE_WIDTH:
        rivals |= tree_rivals(x, y, k)
    elif batch_x is not None and x.shape[1] <= _TREE_WIDTH:
        rivals["torch_cluster"] = cluster and (lambda: cluster.knn(x, y, k, batch_x, batch_y)[1])
    counts = torch.tensor([len(x)]) if batch_x is None else batch_x.bincount()
    if counts.min() == counts.max() and counts[0] * len(y) <= 1 << 27:
        rivals["cdist, topk"] = partial(_cdist_topk, x, y, len(counts), k)

    compare = partial(same_distances, x, y)
    if padded:
        return Contest(lambda: ops.knn_padded(x, y, k)[0], rivals, compare)
    compares_all = x.shape[1] > _TREE_WIDTH
    flops = 2.0 * x.numel() * len(y) / len(counts) if compares_all else 0
    return Contest(lambda: ops.knn(x, y, k, batch_x, batch_y)[1], rivals, compare, flops=flops)


def radius(clouds: Clouds, r: float, cap: int, *, step: int = 1) -> Contest:
    x, y, batch_x, batch_y = _split(clouds, step)
    cluster = peer("torch_cluster")
    args = (x, y, r, batch_x, batch_y, cap)

    def compare(ours: Tensor, theirs: Tensor) -> None:
        """An overfull ball keeps other points there, and rounding may move one across the edge."""
        counts = [edges[0].bincount(minlength=len(y)) for edges in (ours, theirs)]
        torch.testing.assert_close(counts[0], counts[1], rtol=0, atol=1)

    rival = cluster and partial(cluster.radius, *args)
    return Contest(partial(ops.radius, *args), {"torch_cluster": rival}, compare)


def by_offset(clouds: Clouds, k: int) -> Contest:
    x, sizes = clouds()
    counts, cluster = torch.tensor(sizes), peer("torch_cluster")
    offset, batch = counts.cumsum(0).int(), torch.repeat_interleave(counts)
    trees = [tree_rivals(part, part, k) for part in x.split(sizes)]

    def tree_for_each_cloud(name: str) -> Any:
        parts = zip(trees, (offset - counts).tolist(), strict=True)
        return np.concatenate([start + call() for each, start in parts if (call := each[name])])

    rivals: dict[str, Call | None] = {
        name: call and partial(tree_for_each_cloud, name) for name, call in trees[0].items()
    }
    rivals["torch_cluster"] = cluster and (lambda: cluster.knn(x, x, k, batch, batch)[1])
    return Contest(
        lambda: ops.search_by_offset(x, x, k, offset, offset)[0],
        rivals,
        partial(same_distances, x, x),
    )


def growth(search: Callable[[Tensor], Any], clouds: Callable[[int], Tensor]) -> Contest:
    """Against a tenth of the points, which may be at most 20 times as fast."""
    limit = partial(search, clouds(20_000))
    return Contest(partial(search, clouds(200_000)), limits={"a tenth of the points": limit})


_BUNNY, _SWEEP = scan("bunny"), scan("nuscenes_sweep")
_UNEVEN = uniform(*[20] * 2500, 200_000, *[20] * 2500)
_GROWING: dict[str, Callable[[int], Tensor]] = {
    "uniform": lambda n: torch.rand(n, 3),
    "coincident": lambda n: torch.ones(n, 3),
    "on a line": lambda n: line(n)()[0],
}
_SEARCHES: dict[str, Callable[[Tensor], Any]] = {
    "knn_graph": lambda x: ops.knn_graph(x, 16),
    "radius_graph": lambda x: ops.radius_graph(x, 0.1, max_num_neighbors=16),
}
WORKLOADS = [
    Workload("knn, k = 16, bunny", partial(knn, _BUNNY, 16), 3),
    Workload("knn, k = 16, nuscenes_sweep", partial(knn, _SWEEP, 16), 3),
    Workload("knn, k = 20, 8 x 1,024 x 64", partial(knn, uniform(*[1024] * 8, width=64), 20), 2),
    Workload("radius 0.2, 32 x 1,024", partial(radius, shapes(32, 1024), 0.2, 64, step=2), 8),
    *[Workload(f"knn, k = {k}, bunny", partial(knn, _BUNNY, k)) for k in (1, 3, 8, 40, 200)],
    Workload("knn, bunny, with distances", partial(knn, _BUNNY, 16, padded=True)),
    Workload("knn, bunny, float64", partial(knn, scan("bunny", torch.float64), 16)),
    Workload("knn, bunny, a query in 30", partial(knn, _BUNNY, 16, step=30)),
    Workload("knn, 100 points", partial(knn, uniform(100), 8)),
    Workload("knn, 32 x 1,024", partial(knn, shapes(32, 1024), 20)),
    Workload("knn, a million points", partial(knn, uniform(1_000_000), 8)),
    Workload("knn, points on a line", partial(knn, line(200_000), 16)),
    Workload("knn, one huge cloud among 5,000", partial(knn, _UNEVEN, 16)),
    Workload("knn, 20,000 x 8", partial(knn, uniform(20_000, width=8), 16)),
    Workload("knn, 4 x 2,048 x 256", partial(knn, uniform(*[2048] * 4, width=256), 20)),
    Workload("search_by_offset, 3 x 100,000", partial(by_offset, uniform(*[100_000] * 3), 16)),
    Workload("search_by_offset, 32 x 1,024", partial(by_offset, uniform(*[1024] * 32), 16)),
    Workload("radius 0.4, 32 x 512", partial(radius, shapes(32, 512), 0.4, 64, step=4)),
    Workload("radius 0.1, 8 x 8,192", partial(radius, shapes(8, 8192), 0.1, 32, step=2)),
    Workload("radius 0.003, bunny", partial(radius, _BUNNY, 0.003, 32)),
    Workload("radius 0.5, nuscenes_sweep", partial(radius, _SWEEP, 0.5, 32)),
    Workload("radius, 5,000 molecules", partial(radius, uniform(*[18] * 5000), 0.7, 32)),
    Workload("radius, one huge cloud among 5,000", partial(radius, _UNEVEN, 0.03, 32)),
    *[
        Workload(f"growth of {name}, {kind}", partial(growth, search, clouds), 1 / 20)
        for name, search in _SEARCHES.items()
        for kind, clouds in _GROWING.items()
    ],
]
