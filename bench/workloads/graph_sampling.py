"""Neighbour, HGT, ego and SAINT sampling, beside pyg-lib and torch_sparse."""

import functools
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import Call, Contest, Workload, close, peer

NODES, DEGREE, SEEDS, FANOUTS = 1_000_000, 25, 1024, [15, 10, 5]


@functools.lru_cache(maxsize=1)
def skewed_graph(nodes: int = NODES, degree: int = DEGREE) -> tuple[Tensor, Tensor]:
    """Degrees are skewed, with an exponential tail."""
    degrees = (torch.empty(nodes).exponential_() * degree + 0.5).long()
    rowptr = torch.cat([degrees.new_zeros(1), degrees.cumsum(0)])
    return rowptr, torch.randint(nodes, (int(rowptr[-1]),))


def _seeds(count: int = SEEDS, nodes: int = NODES) -> Tensor:
    return torch.randperm(nodes)[:count]


def _rival(package: str, call: Call) -> dict[str, Call | None]:
    return {package: call if peer(package) else None}


def _total(part: Any) -> int:
    return sum(map(len, part.values())) if isinstance(part, dict) else len(part)


def _as_large(ours: Any, theirs: Any) -> None:
    """The generators differ, so only the numbers of nodes and edges can agree."""
    for mine, other in zip(ours[:4], theirs[:4], strict=True):
        assert abs(_total(mine) - _total(other)) <= 0.1 * _total(mine) + 100


def _contest(ours: Call, rivals: dict[str, Call | None], compare: Any = _as_large) -> Contest:
    """Most of the graph is never read, so the least traffic is to write the results."""
    return Contest(ours, rivals, compare, bytes_moved=8 * sum(map(_total, ours())))


def _in_our_order(name: str, *arguments: Any) -> Any:
    nodes, row, col, edges = getattr(torch.ops.torch_sparse, name)(*arguments)
    return col, row, nodes, edges


def neighbors(
    nodes: int = NODES,
    degree: int = DEGREE,
    seeds: int = SEEDS,
    fanouts: list[int] = FANOUTS,
    kind: str = "",
) -> Contest:
    graph = *skewed_graph(nodes, degree), _seeds(seeds, nodes), fanouts
    edges = len(graph[1])
    options: dict[str, Any] = {kind: True} if kind in ("replace", "disjoint") else {}
    if kind == "weighted":
        options = {"edge_weight": torch.rand(edges)}
    if kind == "temporal":  # Each node's edges have the times 0, 1, 2, ...
        times = torch.arange(edges) - graph[0][:-1].repeat_interleave(graph[0].diff())
        limits = torch.randint(degree // 2, 2 * degree, (seeds,))
        options = {"edge_time": times, "seed_time": limits, "disjoint": True}
    rival = _rival("pyg_lib", lambda: torch.ops.pyg.neighbor_sample(*graph, **options))
    return _contest(partial(ops.neighbor_sample, *graph, **options), rival)


def induced() -> Contest:
    graph = *skewed_graph(), _seeds(), FANOUTS[:2]
    old = partial(_in_our_order, "neighbor_sample", *graph, False, False)
    ours = partial(ops.neighbor_sample, *graph, induced=True)
    return _contest(ours, _rival("torch_sparse", old))


def _typed_graph() -> tuple[dict[Any, Tensor], dict[Any, Tensor], dict[str, Tensor]]:
    """Two types of node, and all four types of edge between them."""
    rowptr, col = skewed_graph(NODES // 2, DEGREE // 2)
    keys = [(source, "to", target) for source in "ab" for target in "ab"]
    cols = {key: (col + i) % (NODES // 2) for i, key in enumerate(keys)}
    return dict.fromkeys(keys, rowptr), cols, {"a": _seeds(SEEDS, NODES // 2)}


def hetero() -> Contest:
    rowptr, col, seeds = _typed_graph()
    graph = rowptr, col, seeds, {key: [10, 5, 3] for key in col}
    rival = _rival("pyg_lib", lambda: peer("pyg_lib").sampler.hetero_neighbor_sample(*graph))
    return _contest(partial(ops.hetero_neighbor_sample, *graph), rival)


def hgt() -> Contest:
    rowptr, col, seeds = _typed_graph()
    counts = {key: [1024] * 4 for key in "ab"}
    joined = [{"__".join(key[::-1]): part[key] for key in part} for part in (rowptr, col)]
    old = partial(_in_our_order, "hgt_sample", *joined, seeds, counts, 4)
    ours = partial(ops.hgt_sample, rowptr, col, seeds, counts)
    return _contest(ours, _rival("torch_sparse", old))


def ego() -> Contest:
    call = *skewed_graph(), _seeds(), 2, 10, False
    rival = _rival("torch_sparse", lambda: torch.ops.torch_sparse.ego_k_hop_sample_adj(*call))
    return _contest(partial(ops.ego_sample, *call), rival)


def one_hop() -> Contest:
    call = *skewed_graph(), _seeds(10_000), 10, False
    rival = _rival("torch_sparse", lambda: torch.ops.torch_sparse.sample_adj(*call))
    return _contest(partial(ops.sample_adj, *call), rival)


def subgraph() -> Contest:
    call = *skewed_graph(), _seeds(50_000).sort().values
    rival = _rival("pyg_lib", lambda: torch.ops.pyg.subgraph(*call, True))
    return _contest(partial(ops.induced_subgraph, *call), rival, close)


def _mapped(folder: Path, nodes: int) -> tuple[Tensor, Tensor, Tensor]:
    """One block of random edges is written again and again, each time to other nodes."""
    path, block = folder / f"{nodes}.bin", np.random.default_rng(0).integers(nodes, size=NODES)
    with path.open("wb") as file:
        for i in range(nodes * DEGREE // NODES):
            ((block + 7919 * i) % nodes).tofile(file)
    col = torch.from_file(str(path), size=nodes * DEGREE, dtype=torch.int64)
    return DEGREE * torch.arange(nodes + 1), col, _seeds(nodes=nodes)


def memory_mapped() -> Contest:
    """It writes 2.2 GB of temporary files, which stay mapped once they are deleted."""
    with tempfile.TemporaryDirectory() as folder:
        large, small = _mapped(Path(folder), 10 * NODES), _mapped(Path(folder), NODES)
    for _, col, _ in (large, small):
        col[::512].sum()  # Maps every page.
    contest = _contest(partial(ops.neighbor_sample, *large, FANOUTS), {})
    contest.limits["25M edges"] = partial(ops.neighbor_sample, *small, FANOUTS)
    return contest


WORKLOADS = [
    Workload("neighbor_sample, 1,024 seeds, [15, 10, 5], 25M edges", neighbors, target=5),
    *[
        Workload(f"neighbor_sample, {kind}", partial(neighbors, kind=kind))
        for kind in ("replace", "disjoint", "weighted", "temporal")
    ],
    Workload("neighbor_sample, 32 seeds, [10, 10]", partial(neighbors, seeds=32, fanouts=[10, 10])),
    Workload("neighbor_sample, induced, [15, 10]", induced),
    Workload("ego_sample, 1,024 seeds, 2 hops of 10", ego),
    Workload("sample_adj, 10 edges of 10,000 nodes", one_hop),
    Workload("induced_subgraph, 50,000 nodes", subgraph),
    Workload("neighbor_sample, 100,000 nodes of degree 250", partial(neighbors, 100_000, 250)),
    Workload("neighbor_sample, 5M nodes of degree 5", partial(neighbors, 5_000_000, 5)),
    Workload("hetero_neighbor_sample, 4 types of edge, [10, 5, 3]", hetero),
    Workload("hgt_sample, 4 hops of 1,024 nodes a type", hgt),
    Workload("neighbor_sample, memory-mapped, 250M edges", memory_mapped),
]
