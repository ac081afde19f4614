"""`torch.ops.torch_cluster`, which PyTorch Geometric and saved TorchScript models call."""

from torch import Tensor

import sureops.torch as native
from sureops.compat._torch_ops import provide
from sureops.torch._cluster import match_csr, walk_csr
from sureops.torch._neighbors import search_knn, search_nearest, search_radius

from .sampler import _sample_edges


def cuda_version() -> int:
    """-1 means that no CUDA version has to match PyTorch's."""
    return -1


def fps(src: Tensor, ptr: Tensor, ratio: Tensor, random_start: bool) -> Tensor:
    return native.fps(src, None, ratio, random_start, None, ptr)


def graclus(rowptr: Tensor, col: Tensor, weight: Tensor | None) -> Tensor:
    return match_csr("graclus", rowptr, col, weight)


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
    return search_knn("knn", x, y, None, None, ptr_x, ptr_y, None, k, cosine)


def nearest(x: Tensor, y: Tensor, ptr_x: Tensor, ptr_y: Tensor) -> Tensor:
    return search_nearest("nearest", x, y, None, None, ptr_x, ptr_y)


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
    cap, skip = max_num_neighbors, ignore_same_index
    return search_radius("radius", x, y, None, None, ptr_x, ptr_y, None, r, cap, skip)


def random_walk(
    rowptr: Tensor, col: Tensor, start: Tensor, walk_length: int, p: float, q: float
) -> tuple[Tensor, Tensor]:
    nodes, edges = walk_csr("random_walk", rowptr, col, (start, walk_length, p, q), True)
    return nodes, edges


def neighbor_sampler(start: Tensor, rowptr: Tensor, count: int, factor: float) -> Tensor:
    return _sample_edges(start, rowptr, count, factor)


provide(
    "torch_cluster",
    *(cuda_version, fps, graclus, grid, knn, nearest, radius, random_walk, neighbor_sampler),
)
