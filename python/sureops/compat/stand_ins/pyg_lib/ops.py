"""The functions of `pyg_lib.ops`. PyG looks for several by name, and then prefers them."""

import sys
from typing import Any

import sureops.torch
from sureops.torch import (
    gather_coo,
    gather_csr,
    scatter_logsumexp,
    scatter_max,
    scatter_mean,
    scatter_min,
    scatter_softmax,
    scatter_sum,
    segment_coo,
    segment_csr,
    segment_max_coo,
    segment_max_csr,
    segment_mean_coo,
    segment_mean_csr,
    segment_min_coo,
    segment_min_csr,
    segment_sum_coo,
    segment_sum_csr,
    spline_basis,
    spline_weighting,
)

from ._indexing import index_sort, sampled_add, sampled_div, sampled_mul, sampled_sub
from ._points import fps, graclus_cluster, grid_cluster, knn, nearest, radius
from ._products import segment_matmul
from ._reductions import scatter, scatter_log_softmax, scatter_mul, scatter_std, softmax_csr

__all__ = [
    "fps",
    "gather_coo",
    "gather_csr",
    "graclus_cluster",
    "grid_cluster",
    "index_sort",
    "knn",
    "nearest",
    "radius",
    "sampled_add",
    "sampled_div",
    "sampled_mul",
    "sampled_sub",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_logsumexp",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_std",
    "scatter_sum",
    "segment_add_coo",
    "segment_add_csr",
    "segment_coo",
    "segment_csr",
    "segment_matmul",
    "segment_max_coo",
    "segment_max_csr",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_sum_coo",
    "segment_sum_csr",
    "softmax_csr",
    "spline_basis",
    "spline_weighting",
]

scatter_add, segment_add_coo, segment_add_csr = scatter_sum, segment_sum_coo, segment_sum_csr


def __getattr__(name: str) -> Any:
    """Give `grouped_matmul` to all but PyG's probe for it.

    PyG's own loop trains as fast. And with this function, its `HeteroDictLinear` swaps the results
    of a dictionary that is not in the order of the layer's types.
    """
    flags = sys.modules.get("torch_geometric.typing")
    if name == "grouped_matmul" and (flags is None or hasattr(flags, "WITH_GMM")):
        return sureops.torch.grouped_matmul
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
