"""`torch.ops.pyg`, which PyTorch Geometric calls from version 2.8 on."""

from torch import Tensor

import sureops.torch as native
from sureops._ops.cluster.functions import match, walk_csr
from sureops._ops.neighbors import operators as searches
from sureops.compat._torch_ops import provide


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
    return searches.knn("knn", x, y, ptr_x=ptr_x, ptr_y=ptr_y, k=k, cosine=cosine)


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
    limits = {"max_num_neighbors": max_num_neighbors, "ignore_same_index": ignore_same_index}
    return searches.radius("radius", x, y, ptr_x=ptr_x, ptr_y=ptr_y, r=r, **limits)


def nearest(
    x: Tensor, y: Tensor, ptr_x: Tensor | None = None, ptr_y: Tensor | None = None
) -> Tensor:
    return searches.nearest("nearest", x, y, ptr_x=ptr_x, ptr_y=ptr_y)


def grid_cluster(
    pos: Tensor, size: Tensor, start: Tensor | None = None, end: Tensor | None = None
) -> Tensor:
    return native.grid_cluster(pos, size, start, end)


def graclus_cluster(rowptr: Tensor, col: Tensor, weight: Tensor | None = None) -> Tensor:
    return match("graclus_cluster row=rowptr", None, rowptr=rowptr, col=col, weight=weight)


def random_walk(
    rowptr: Tensor, col: Tensor, seed: Tensor, walk_length: int, p: float, q: float
) -> Tensor:
    names = "random_walk start=seed row=rowptr"
    nodes = walk_csr(names, None, rowptr, col, seed, walk_length, p, q, edges=False)
    return nodes.to(rowptr.dtype)


provide("pyg", fps, knn, radius, nearest, grid_cluster, graclus_cluster, random_walk)
provide("pyg", native.spline_basis, native.spline_weighting)
