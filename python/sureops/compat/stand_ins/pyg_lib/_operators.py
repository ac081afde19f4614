"""`torch.ops.pyg`, which PyTorch Geometric calls from version 2.8 on."""

from torch import Tensor

import sureops.torch as native
from sureops.compat._torch_ops import provide
from sureops.torch._cluster import match_csr, walk_csr
from sureops.torch._neighbors import search_knn, search_nearest, search_radius


def fps(src: Tensor, ptr: Tensor, ratio: float = 0.5, random_start: bool = True) -> Tensor:
    return native.fps(src, None, ratio, random_start, None, ptr)


def knn(
    x: Tensor,
    y: Tensor,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    k: int = 1,
    cosine: bool = False,
    num_workers: int = 1,
) -> Tensor:
    return search_knn("knn", x, y, None, None, ptr_x, ptr_y, None, k, cosine)


def radius(
    x: Tensor,
    y: Tensor,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    r: float = 1.0,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    ignore_same_index: bool = False,
) -> Tensor:
    cap, skip = max_num_neighbors, ignore_same_index
    return search_radius("radius", x, y, None, None, ptr_x, ptr_y, None, r, cap, skip)


def nearest(
    x: Tensor, y: Tensor, ptr_x: Tensor | None = None, ptr_y: Tensor | None = None
) -> Tensor:
    return search_nearest("nearest", x, y, None, None, ptr_x, ptr_y)


def grid_cluster(
    pos: Tensor, size: Tensor, start: Tensor | None = None, end: Tensor | None = None
) -> Tensor:
    return native.grid_cluster(pos, size, start, end)


def graclus_cluster(rowptr: Tensor, col: Tensor, weight: Tensor | None = None) -> Tensor:
    return match_csr("graclus_cluster", rowptr, col, weight)


def random_walk(
    rowptr: Tensor, col: Tensor, seed: Tensor, walk_length: int, p: float, q: float
) -> Tensor:
    (nodes,) = walk_csr("random_walk start=seed", rowptr, col, (seed, walk_length, p, q), False)
    return nodes.to(rowptr.dtype)


provide("pyg", fps, knn, radius, nearest, grid_cluster, graclus_cluster, random_walk)
