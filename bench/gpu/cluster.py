import torch

import sureops.torch as ops
from bench.harness import Contest, Workload

NODES, DEGREE, STEPS = 100_000, 16, 40


def _grid() -> Contest:
    pos, size = torch.rand(1_000_000, 3, device="cuda"), torch.full((3,), 1 / 64, device="cuda")

    def theirs() -> torch.Tensor:
        cells = ((pos - pos.amin(0)) / size).long()
        counts = cells.amax(0) + 1
        return (cells * (counts.cumprod(0) // counts)).sum(1)

    return Contest(lambda: ops.grid_cluster(pos, size), {"PyTorch": theirs})


def _walks() -> Contest:
    targets = torch.randint(NODES, (NODES, DEGREE), device="cuda")
    start = torch.arange(NODES, device="cuda")
    rowptr = torch.arange(NODES + 1, device="cuda") * DEGREE

    def theirs() -> torch.Tensor:
        nodes = [start]
        for choice in torch.randint(DEGREE, (STEPS, NODES), device="cuda"):
            nodes.append(targets[nodes[-1], choice])
        return torch.stack(nodes, 1)

    def both_follow_edges(*results: torch.Tensor) -> None:
        for nodes in results:
            if not (targets[nodes[:, :-1]] == nodes[:, 1:, None]).any(2).all():
                raise AssertionError("a walk left the graph's edges")

    return Contest(
        lambda: ops.random_walk_csr(rowptr, targets.flatten(), start, STEPS),
        {"PyTorch": theirs},
        both_follow_edges,
    )


WORKLOADS = [
    Workload("cluster: voxels of 1,000,000 points", _grid),
    Workload("cluster: 100,000 uniform walks", _walks),
]
