"""Searches over sizes, k, caps, widths, batches and kinds of data."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import Call, Contest, Workload, peer
from bench.sweep._clouds import KINDS
from bench.workloads.neighbors import same_distances, tree_rivals

# Rivals are left out where they would only lose time.
_MAX_MATRIX = 1 << 25
_MAX_TREE_WIDTH = {"uniform": 8, "outliers": 8, "clusters": 32}


def _points(kind: str, size: int, width: int, queries: int | None) -> tuple[Tensor, Tensor]:
    both = KINDS[kind](size + (queries or 0), width)
    return (both[:size], both[size:]) if queries else (both, both)


def knn(kind: str, size: int, width: int, k: int, queries: int | None = None) -> Contest:
    x, y = _points(kind, size, width, queries)
    cluster = peer("torch_cluster")
    rivals: dict[str, Call | None] = {}
    if width <= _MAX_TREE_WIDTH.get(kind, width):
        rivals |= tree_rivals(x, y, k)
        rivals["torch_cluster"] = cluster and (lambda: cluster.knn(x, y, k)[1])
        if width >= 128:
            del rivals["pykdtree"]
    if len(x) * len(y) <= _MAX_MATRIX and (kind == "uniform" or not rivals):
        rivals["cdist, topk"] = lambda: torch.cdist(y, x).topk(k, largest=False).indices
    compare = partial(same_distances, x, y, rtol=1e-2)
    return Contest(lambda: ops.knn(x, y, k)[1], rivals, compare)


def cosine(kind: str, size: int, width: int) -> Contest:
    x = KINDS[kind](size, width)

    def product() -> Tensor:
        unit = torch.nn.functional.normalize(x)
        return 1 - (unit @ unit.T).topk(8).values

    return Contest(lambda: ops.knn_padded(x, x, 8, cosine=True)[1], {"matmul, topk": product})


def _same_count(ours: Tensor, theirs: Any) -> None:
    """Rounding may move a point across the edge of a ball."""
    count = theirs.shape[1] if isinstance(theirs, Tensor) else 2 * len(theirs)
    assert abs(ours.shape[1] - count) <= 0.02 * count + 2


def radius(kind: str, size: int, width: int, hits: int, cap: int | None) -> Contest:
    """The median ball holds `hits` other points."""
    x = KINDS[kind](size, width)
    r = 1.001 * float(ops.knn_padded(x, x[:100], hits + 1)[1][:, -1].median()) + 1e-6
    scipy, cluster = peer("scipy.spatial"), peer("torch_cluster")
    options: dict[str, Any] = {"max_num_neighbors": cap or size, "loop": bool(cap)}
    rivals: dict[str, Call | None] = {}
    if width > _MAX_TREE_WIDTH.get(kind, width):
        rivals["cdist"] = lambda: (torch.cdist(x, x) < r).fill_diagonal_(False).nonzero().T
    else:
        rivals["torch_cluster"] = cluster and partial(cluster.radius_graph, x, r, **options)
        if not cap:
            rivals["scipy"] = scipy and (
                lambda: scipy.cKDTree(x.numpy()).query_pairs(r, output_type="ndarray")
            )
    return Contest(partial(ops.radius_graph, x, r, **options), rivals, _same_count)


def batched(name: str, clouds: int, size: int, width: int) -> Contest:
    x, batch = torch.rand(clouds * size, width), torch.arange(clouds).repeat_interleave(size)
    args = {
        "knn": (x, x, 8, batch, batch),
        "radius": (x, x, 0.25 * width**0.5, batch, batch),
        "nearest": (x, x[::2].contiguous(), batch, batch[::2].contiguous()),
    }[name]
    cluster = peer("torch_cluster")

    def compare(ours: Tensor, theirs: Tensor) -> None:
        assert abs(ours.numel() - theirs.numel()) <= 1e-3 * ours.numel()

    rival = cluster and partial(getattr(cluster, name), *args)
    return Contest(partial(getattr(ops, name), *args), {"torch_cluster": rival}, compare)


def _knn_row(kind: str, size: int, width: int, k: int, queries: int | None = None) -> Workload:
    name = f"knn, k = {k}, {kind}, {size:,} x {width}" + (
        f", {queries:,} queries" if queries else ""
    )
    return Workload(name, partial(knn, kind, size, width, k, queries))


def _radius_row(kind: str, size: int, width: int, hits: int, cap: int | None = None) -> Workload:
    name = f"radius, {hits} hits, cap {cap or 'none'}, {kind}, {size:,} x {width}"
    return Workload(name, partial(radius, kind, size, width, hits, cap))


WORKLOADS = [
    *[_knn_row(kind, 10_000, 3, 8) for kind in KINDS],
    *[_knn_row("uniform", 10_000, width, k) for width in (1, 2) for k in (1, 16)],
    *[_knn_row("uniform", 2000, 3, k) for k in (100, 600)],
    *[_knn_row("uniform", 3000, width, 8) for width in (6, 12, 17, 64, 512)],
    *[_knn_row("surface", size, width, 8) for size in (1000, 8000) for width in (8, 16, 17, 64)],
    *[_knn_row("surface", 3000, 256, 8), _knn_row("solid", 5000, 32, 8)],
    *[_knn_row(kind, 5000, 24, 8) for kind in ("line", "clusters", "duplicates")],
    *[_knn_row("line", size, width, 1) for size, width in ((1500, 16), (1500, 100))],
    *[_knn_row("uniform", 100_000, 3, k, m) for k, m in ((1, 1), (10, 30), (5000, 1), (1, 1000))],
    *[_knn_row("uniform", 30_000, 128, 10, m) for m in (1, 4, 16, 100)],
    *[_knn_row("surface", 30_000, 32, 4, m) for m in (300, 3000)],
    *[_knn_row("uniform", size, width, 1, 30_000) for size, width in ((2, 3), (64, 3), (8, 128))],
    *[_knn_row("uniform", 100, 4096, 5), _knn_row("uniform", 10, 3, 3)],
    *[
        Workload(f"knn, cosine, {kind}, 4,000 x {width}", partial(cosine, kind, 4000, width))
        for kind, width in (("uniform", 3), ("uniform", 128), ("solid", 64))
    ],
    *[_radius_row(kind, 10_000, 3, 10) for kind in KINDS],
    *[_radius_row("uniform", 70_000, 3, 3, cap) for cap in (32, None)],
    *[_radius_row("uniform", 3000, 3, 500, cap) for cap in (8, None)],
    *[_radius_row("uniform", 20_000, 1, 4), _radius_row("uniform", 3000, 32, 10)],
    *[_radius_row("surface", size, width, 10) for size in (1500, 8000) for width in (12, 17, 64)],
    *[
        Workload(
            f"{name}, {clouds:,} x {size} x {width}", partial(batched, name, clouds, size, width)
        )
        for name in ("knn", "radius", "nearest")
        for clouds, size, width in ((5000, 2, 3), (500, 20, 3), (1000, 4, 64), (16, 300, 6))
    ],
]
