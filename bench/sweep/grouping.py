"""Grouping and its kin with their gradients, over widths, neighbour counts and sizes."""

from functools import partial

import torch

from bench.harness import Workload
from bench.workloads.grouping import aggregation, attention, grouping, interpolation, subtraction

WORKLOADS = [
    *[
        Workload(f"grouping, {n:,} x {k} x {c}", partial(grouping, n, c, k, xyz=False))
        for n, k, c in [
            (100_000, 1, 1),
            (100_000, 2, 2),
            (50_000, 1, 32),
            (10_000, 16, 5),
            (10_000, 16, 17),
            (500, 256, 8),
            (200, 4, 2048),
        ]
    ],
    *[
        Workload(
            f"grouping, 10,000 x 8 x {c}, {str(dtype).removeprefix('torch.')}",
            partial(grouping, 10_000, c, 8, xyz=False, dtype=dtype),
        )
        for dtype in (torch.float64, torch.float16)
        for c in (1, 24)
    ],
    *[
        Workload(f"interpolation, {n:,} x {c} to {m:,}", partial(interpolation, n, m, c))
        for n, m, c in [(8, 50_000, 16), (100_000, 500, 16), (10_000, 50_000, 1), (100, 500, 2048)]
    ],
    *[
        Workload(f"subtraction, 5,000 x 16 x {c}", partial(subtraction, 5000, c))
        for c in (1, 3, 20)
    ],
    *[Workload(f"aggregation, 2,000 x 16 x {c}", partial(aggregation, 2000, c)) for c in (8, 24)],
    *[
        Workload(f"attention steps, {heads} heads of {c}", partial(attention, 2000, heads, c))
        for heads, c in [(1, 1), (16, 1), (1, 64), (3, 5)]
    ],
]
