from functools import partial

import torch

import sureops.torch as ops
from bench.harness import Contest, Workload


def _fps(clouds: int, points: int, width: int, count: int) -> Contest:
    """Whole coordinates make the sums exact, so both sides take the same samples."""
    x = torch.randint(256, (clouds, points, width), device="cuda").float()
    rows, ptr = x.flatten(0, 1), torch.arange(clouds + 1) * points
    first_rows = ptr[:-1].cuda()

    def theirs() -> torch.Tensor:
        distance, samples = torch.full_like(x[..., 0], torch.inf), [first_rows]
        for _ in range(count - 1):
            distance = distance.minimum((x - rows[samples[-1], None]).square().sum(2))
            samples.append(first_rows + distance.argmax(1))
        return torch.stack(samples, 1).flatten()

    return Contest(lambda: ops.fps_by_count(rows, count, ptr, False), {"PyTorch": theirs})


WORKLOADS = [
    Workload("sampling: 512 of each of 32 clouds of 1,024", partial(_fps, 32, 1024, 3, 512)),
    Workload("sampling: 4,096 of 100,000", partial(_fps, 1, 100_000, 3, 4096)),
    Workload("sampling: 500 of 50,000 in 128-D", partial(_fps, 1, 50_000, 128, 500)),
]
