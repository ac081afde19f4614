"""`torch.ops.torch_cluster`, which PyTorch Geometric and saved TorchScript models call."""

from torch import Tensor

import sureops.torch as native
from sureops._ops.cluster.functions import ALL_EDGES, match, sample, walk_csr
from sureops._ops.neighbors import operators as searches
from sureops.compat._torch_ops import cuda_version as cuda_version
from sureops.compat._torch_ops import provide


def fps(src: Tensor, ptr: Tensor, ratio: Tensor, random_start: bool) -> Tensor:
    return native.fps(src, None, ratio, random_start, None, ptr)


def graclus(rowptr: Tensor, col: Tensor, weight: Tensor | None) -> Tensor:
    return match("graclus row=rowptr", None, rowptr=rowptr, col=col, weight=weight)


def grid(pos: Tensor, size: Tensor, start: Tensor | None, end: Tensor | None) -> Tensor:
    return native.grid_cluster(pos, size, start, end)


def knn(
    x: Tensor,
    y: Tensor,
    ptr_x: Tensor | None,
    ptr_y: Tensor | None,
    k: int,
    cosine: bool,
    num_workers: int,
) -> Tensor:
    return searches.knn("knn", x, y, ptr_x=ptr_x, ptr_y=ptr_y, k=k, cosine=cosine)


def nearest(x: Tensor, y: Tensor, ptr_x: Tensor, ptr_y: Tensor) -> Tensor:
    return searches.nearest("nearest", x, y, ptr_x=ptr_x, ptr_y=ptr_y)


def radius(
    x: Tensor,
    y: Tensor,
    ptr_x: Tensor | None,
    ptr_y: Tensor | None,
    r: float,
    max_num_neighbors: int,
    num_workers: int,
    ignore_same_index: bool = False,
) -> Tensor:
    limits = {"max_num_neighbors": max_num_neighbors, "ignore_same_index": ignore_same_index}
    return searches.radius("radius", x, y, ptr_x=ptr_x, ptr_y=ptr_y, r=r, **limits)


def random_walk(
    rowptr: Tensor, col: Tensor, start: Tensor, walk_length: int, p: float, q: float
) -> tuple[Tensor, Tensor]:
    names = "random_walk row=rowptr"
    return walk_csr(names, None, rowptr, col, start, walk_length, p, q, edges=True)


def neighbor_sampler(start: Tensor, rowptr: Tensor, count: int, factor: float) -> Tensor:
    """Keep `count` edges of each node or, if that is negative, the share `factor`."""
    limits = (ALL_EDGES, factor) if count < 0 < factor else (max(count, 0), 1.0)
    return sample("neighbor_sampler fraction=factor", None, start, rowptr, *limits)


provide(
    "torch_cluster",
    *(cuda_version, fps, graclus, grid, knn, nearest, radius, random_walk, neighbor_sampler),
)
