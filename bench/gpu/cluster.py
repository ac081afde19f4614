from functools import partial

import torch

import sureops.torch as ops
from bench.harness import Contest, Workload, peer

DEGREE, STEPS = 16, 40


def _grid(points: int) -> Contest:
    pos, size = torch.rand(points, 3, device="cuda"), torch.full((3,), 1 / 64, device="cuda")

    def theirs() -> torch.Tensor:
        cells = ((pos - pos.amin(0)) / size).long()
        counts = cells.amax(0) + 1
        return (cells * (counts.cumprod(0) // counts)).sum(1)

    old = peer("torch_cluster")
    rivals = {"PyTorch": theirs, "torch_cluster": old and partial(old.grid_cluster, pos, size)}
    return Contest(lambda: ops.grid_cluster(pos, size), rivals)


def _walks(walks: int) -> Contest:
    nodes = 100_000
    targets = torch.randint(nodes, (nodes, DEGREE), device="cuda")
    start = torch.arange(walks, device="cuda")
    call = torch.arange(nodes + 1, device="cuda") * DEGREE, targets.flatten(), start, STEPS

    def theirs() -> torch.Tensor:
        visited = [start]
        for choice in torch.randint(DEGREE, (STEPS, walks), device="cuda"):
            visited.append(targets[visited[-1], choice])
        return torch.stack(visited, 1)

    def both_follow_edges(*results: torch.Tensor) -> None:
        for visited in results:
            if not (targets[visited[:, :-1]] == visited[:, 1:, None]).any(2).all():
                raise AssertionError("a walk left the graph's edges")

    old = peer("torch_cluster") and (lambda: torch.ops.torch_cluster.random_walk(*call, 1, 1)[0])
    rivals = {"PyTorch": theirs, "torch_cluster": old}
    return Contest(partial(ops.random_walk_csr, *call), rivals, both_follow_edges)


def _graclus(nodes: int) -> Contest:
    ends = torch.randint(nodes, (2, nodes * DEGREE // 2), device="cuda")
    row, place = ends.flatten().sort()
    col = ends.flip(0).flatten()[place]
    call = row, col, torch.rand(ends.shape[1], device="cuda").repeat(2)[place], nodes

    def both_pair_most_nodes(*results: torch.Tensor) -> None:
        for labels in results:
            sizes = labels.bincount()
            if sizes.max() > 2 or (sizes == 1).sum() > nodes / 4:
                raise AssertionError("the labels are no good matching")

    old = peer("torch_cluster")
    rivals = {"torch_cluster": old and partial(old.graclus_cluster, *call)}
    return Contest(partial(ops.graclus_cluster, *call), rivals, both_pair_most_nodes)


WORKLOADS = [
    Workload(f"cluster: {title.format(size)}", partial(prepare, size))
    for title, prepare, sizes in [
        ("{:,} uniform walks", _walks, (1_280, 100_000)),
        ("graclus on {:,} nodes", _graclus, (1_000, 100_000)),
        ("voxels of {:,} points", _grid, (1_000, 1_000_000)),
    ]
    for size in sizes
]
