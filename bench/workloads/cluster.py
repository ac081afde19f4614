"""Voxel grids, matching, random walks and sampling, beside torch_cluster."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import Contest, Workload, close, peer, real_cloud

NODES, DEGREE = 100_000, 10


def _seeded(function: Callable[..., Any], *args: Any) -> Any:
    torch.default_generator.manual_seed(0)
    return function(*args)


def contest(name: str, *args: Any, compare: Callable[[Any, Any], None] = close) -> Contest:
    old = peer("torch_cluster")
    rival = old and partial(_seeded, getattr(old, name), *args)
    return Contest(partial(_seeded, getattr(ops, name), *args), {"torch_cluster": rival}, compare)


def _graph(ordered: bool) -> tuple[Tensor, Tensor]:
    """Random edges, each in both directions."""
    ends = torch.randint(NODES, (2, NODES * DEGREE // 2))
    keys = torch.cat([ends[0] * NODES + ends[1], ends[1] * NODES + ends[0]])
    keys = keys.sort().values if ordered else keys
    return keys // NODES, keys % NODES


def grid(make: Callable[[], Tensor]) -> Contest:
    points = make()
    return contest("grid_cluster", points, points.new_full(points.shape[1:], 0.05))


def _as_many_clusters(ours: Tensor, theirs: Tensor) -> None:
    """torch_cluster's sort is not stable, so it chooses other partners among equals."""
    assert abs(len(ours.unique()) - len(theirs.unique())) < 0.01 * len(ours)


def graclus(*, weighted: bool, ordered: bool) -> Contest:
    row, col = _graph(ordered)
    weight = torch.randperm(len(row)).float() if weighted else None
    compare = close if weighted else _as_many_clusters
    return contest("graclus_cluster", row, col, weight, compare=compare)


def same_shape(ours: Tensor, theirs: Tensor) -> None:
    """Biased walks and samples come from different generators."""
    assert ours.shape == theirs.shape


def walks(*, ordered: bool, p: float = 1.0, q: float = 1.0) -> Contest:
    call = *_graph(ordered), torch.arange(NODES // 2), 20, p, q
    return contest("random_walk", *call, compare=close if p == q == 1 else same_shape)


def node2vec_batch(p: float = 1.0, q: float = 1.0) -> Contest:
    row, col = _graph(True)
    rowptr = torch.searchsorted(row, torch.arange(NODES + 1))
    call = rowptr, col, torch.randint(NODES, (1280,)), 20, p, q
    rival = peer("torch_cluster") and (
        lambda: _seeded(torch.ops.torch_cluster.random_walk, *call)[0]
    )
    ours = partial(_seeded, ops.random_walk_csr, *call)
    return Contest(ours, {"torch_cluster": rival}, close if p == q == 1 else same_shape)


def sampler(starts: int, degree: int, size: float) -> Contest:
    rowptr = torch.randint(2 * degree + 1, (NODES + 1,)).cumsum(0)
    start = torch.randint(NODES, (starts,))
    return contest("neighbor_sampler", start, rowptr, size, compare=same_shape)


WORKLOADS = [
    Workload("grid_cluster, 1,000,000 points", partial(grid, lambda: torch.rand(1_000_000, 3))),
    Workload("grid_cluster, 1,000 x 4", partial(grid, lambda: torch.rand(1000, 4))),
    Workload("grid_cluster, nuscenes_sweep", partial(grid, partial(real_cloud, "nuscenes_sweep"))),
    Workload("graclus, 1,000,000 edges", partial(graclus, weighted=False, ordered=False)),
    Workload("graclus, weighted", partial(graclus, weighted=True, ordered=False)),
    Workload("graclus, weighted and sorted", partial(graclus, weighted=True, ordered=True)),
    Workload("random_walk, 50,000 x 20 steps", partial(walks, ordered=False)),
    Workload("random_walk, sorted edges", partial(walks, ordered=True)),
    Workload("random_walk, biased", partial(walks, ordered=True, p=0.5, q=2.0)),
    Workload("random_walk_csr, 1,280 x 20 steps", node2vec_batch),
    Workload("random_walk_csr, biased", partial(node2vec_batch, 0.5, 2.0)),
    Workload("neighbor_sampler, 10 edges of 10,000 nodes", partial(sampler, 10_000, 50, 10)),
]
