"""What the family's calls may cost on a GPU. See tests/cuda/cost.py."""

import torch

import sureops.torch as ops
from tests.cuda.cost import Budget


def dense(search, *arguments):
    return lambda: search(torch.rand(4, 1024, 3), torch.rand(4, 8, 3), *arguments)


def by_offset(*ends):
    x, y, offset = torch.rand(ends[-1], 3), torch.rand(8, 3), torch.tensor(ends)
    return ops.search_by_offset(x, y, 16, offset, torch.tensor([3, 8]))


BUDGETS = [
    # In sync mode these wait for the points' range, and again for the ends of the offsets.
    Budget("search_by_offset, small clouds", lambda: by_offset(100, 300), (7, 2, 3)),
    Budget("search_by_offset, 100,000 points", lambda: by_offset(30_000, 100_000), (20, 2, 4)),
    Budget(
        "knn, 100,000 points",
        lambda: ops.knn(torch.rand(100_000, 3), torch.rand(8, 3), 16),
        (20, 1, 3),
    ),
    Budget("knn_points, k = 3", dense(ops.knn_points, 3), (2, 1, 2)),
    Budget("radius_points", dense(ops.radius_points, 0.2, 32), (4, 1, 3)),
    Budget("shell_points", dense(ops.shell_points, 0.1, 0.2, 32), (4, 1, 2)),
    Budget(
        "cylinder_query",
        dense(ops.cylinder_query, torch.ones(4, 8, 9), 0.2, 0.0, 0.1, 32),
        (2, 1, 1),
    ),
]
