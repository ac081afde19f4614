"""Grids, matching, walks and sampling over widths, degrees and biases, beside torch_cluster."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from bench.harness import Contest, Workload, close
from bench.workloads.cluster import contest, same_shape, sampler


def grid(count: int, width: int, dtype: torch.dtype, bounds: bool = False) -> Contest:
    points, ones = (torch.rand(count, width) * 100).to(dtype), torch.ones(width, dtype=dtype)
    box = (0 * ones, 100 * ones) if bounds else ()
    return contest("grid_cluster", points, 30 * ones, *box)


def _star(edges: int) -> Tensor:
    return torch.stack([torch.zeros(edges, dtype=torch.int64), torch.arange(1, edges + 1)])


GRAPHS: dict[str, Callable[[], Tensor]] = {
    "20 edges": lambda: torch.randint(10, (2, 10)),
    "degree 8": lambda: torch.randint(5000, (2, 20_000)),
    "degree 200": lambda: torch.randint(200, (2, 20_000)),
    "mostly lone nodes": lambda: torch.randint(200_000, (2, 500)),
    "a path": lambda: torch.arange(20_000) + torch.tensor([[0], [1]]),
    "a star": partial(_star, 5000),
    "a power law": lambda: torch.rand(2, 20_000).mul(9).exp().long(),
}


def _edges(graph: str, ordered: bool) -> tuple[Tensor, Tensor]:
    """Each edge in both directions."""
    ends = GRAPHS[graph]()
    keys = torch.cat([ends[0] << 32 | ends[1], ends[1] << 32 | ends[0]])
    keys = keys.sort().values if ordered else keys[torch.randperm(len(keys))]
    return keys >> 32, keys & 0xFFFFFFFF


def graclus(graph: str, weighted: bool) -> Contest:
    row, col = _edges(graph, ordered=weighted)
    if weighted:
        return contest("graclus_cluster", row, col, torch.randperm(len(row)).float())
    return contest("graclus_cluster", row, col, compare=same_shape)


def walks(graph: str, count: int, length: int, p: float, q: float, ordered: bool) -> Contest:
    row, col = _edges(graph, ordered)
    start = row[torch.randint(len(row), (count,))]
    compare = close if p == q == 1 else same_shape
    return contest("random_walk", row, col, start, length, p, q, not ordered, compare=compare)


WORKLOADS = [
    *(
        Workload(f"grid_cluster, {n:,} x {d}, {dtype}", partial(grid, n, d, dtype))
        for n, d in [(10, 3), (100_000, 1), (50_000, 3), (20_000, 7), (5000, 24)]
        for dtype in (torch.float32, torch.float64, torch.int64)
    ),
    Workload("grid_cluster, 50,000 x 3, given bounds", partial(grid, 50_000, 3, torch.float, True)),
    *(
        Workload(f"graclus, {graph}{weights}", partial(graclus, graph, bool(weights)))
        for graph in GRAPHS
        for weights in ("", ", weighted and sorted")
    ),
    *(
        Workload(
            f"random_walk, {graph}, p = {p}, q = {q}",
            partial(walks, graph, 500, 10, p, q, ordered=p != 1),
        )
        for graph in GRAPHS
        for p, q in [(1, 1), (0.5, 2), (4, 0.25), (0.05, 1)]
    ),
    *(
        Workload(
            f"random_walk, {count:,} x {length:,} steps, sorted",
            partial(walks, "degree 8", count, length, 1, 1, ordered=True),
        )
        for count, length in [(1, 1), (1, 100_000), (100_000, 1)]
    ),
    *(
        Workload(
            f"neighbor_sampler, {starts:,} nodes of degree {degree:,}, size {size}",
            partial(sampler, starts, degree, size),
        )
        for starts, degree, size in [
            (1, 10, 5),
            (10_000, 1, 5),
            (2000, 20, 10),
            (2000, 100_000, 10),
            (500, 100, 1),
            (4, 100_000, 0.125),
        ]
    ),
]
