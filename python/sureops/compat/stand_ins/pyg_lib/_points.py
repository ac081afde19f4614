"""Operators on points and graphs. Their arguments are not in the order of `torch.ops.pyg`."""

import torch
from torch import Tensor


def fps(src: Tensor, ptr: Tensor, ratio: float = 0.5, random_start: bool = True) -> Tensor:
    """Return the rows of a share `ratio` of each cloud, spread as far as can be."""
    samples: Tensor = torch.ops.pyg.fps(src, ptr, ratio, random_start)
    return samples


def knn(
    x: Tensor,
    y: Tensor,
    k: int = 1,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    cosine: bool = False,
    num_workers: int = 1,
) -> Tensor:
    """Return edges (i, j) from each query `y[i]` to its `k` nearest points `x[j]`."""
    edges: Tensor = torch.ops.pyg.knn(x, y, ptr_x, ptr_y, k, cosine, num_workers)
    return edges


def radius(
    x: Tensor,
    y: Tensor,
    r: float = 1.0,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    ignore_same_index: bool = False,
) -> Tensor:
    """Return edges (i, j) from each query `y[i]` to the points `x[j]` closer than `r`."""
    edges: Tensor = torch.ops.pyg.radius(
        x, y, ptr_x, ptr_y, r, max_num_neighbors, num_workers, ignore_same_index
    )
    return edges


def nearest(
    x: Tensor, y: Tensor, ptr_x: Tensor | None = None, ptr_y: Tensor | None = None
) -> Tensor:
    """Return the row of the point of `y` that is nearest to each query `x[i]`."""
    rows: Tensor = torch.ops.pyg.nearest(x, y, ptr_x, ptr_y)
    return rows


def grid_cluster(
    pos: Tensor, size: Tensor, start: Tensor | None = None, end: Tensor | None = None
) -> Tensor:
    """Return the number of each point's voxel."""
    voxels: Tensor = torch.ops.pyg.grid_cluster(pos, size, start, end)
    return voxels


def graclus_cluster(rowptr: Tensor, col: Tensor, weight: Tensor | None = None) -> Tensor:
    """Pair neighbours greedily, and label both with the smaller of their numbers."""
    labels: Tensor = torch.ops.pyg.graclus_cluster(rowptr, col, weight)
    return labels
