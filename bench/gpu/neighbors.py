from functools import partial

import torch

import sureops.torch as ops
from bench.harness import Contest, Workload

QUERIES_AT_ONCE = 10_000  # So that the rival's distances fit in memory.


def _nearly(ours: torch.Tensor, theirs: torch.Tensor) -> None:
    """cdist expands the square, which loses digits."""
    torch.testing.assert_close(ours.square(), theirs.square(), rtol=1e-3, atol=1e-3)


def _knn(clouds: int, points: int, width: int, k: int) -> Contest:
    x = torch.rand(clouds, points, width, device="cuda")
    rows, ptr = x.flatten(0, 1), torch.arange(clouds + 1) * points

    def theirs() -> torch.Tensor:
        parts = [torch.cdist(y, x).topk(k, largest=False)[0] for y in x.split(QUERIES_AT_ONCE, 1)]
        return torch.cat(parts, 1).flatten(0, 1)

    return Contest(
        lambda: ops.knn_padded(rows, rows, k, ptr, ptr)[1], {"cdist and topk": theirs}, _nearly
    )


WORKLOADS = [
    Workload("neighbors: knn, 100,000 points", partial(_knn, 1, 100_000, 3, 16), target=10),
    Workload("neighbors: knn, 32 clouds of 1,024", partial(_knn, 32, 1024, 3, 20)),
    Workload("neighbors: knn, 32 clouds of 1,024 in 64-D", partial(_knn, 32, 1024, 64, 20)),
]
