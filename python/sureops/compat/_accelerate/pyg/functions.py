"""`scatter`, `softmax` and `segment` of `torch_geometric.utils`."""

from typing import Any

import torch
import torch_geometric.typing as extensions

from sureops._ops.scatter.functions import gather_csr, scatter, scatter_softmax, segment_csr
from sureops.compat._accelerate.pyg import maxima
from sureops.compat._accelerate.replacing import (
    Function,
    require,
    require_finite,
    require_floats,
    require_plain,
    require_work,
)

# With fewer, PyTorch's scatter is about as fast as ours.
_LEAST_CHANNELS = 4


def _axis(src: Any, index: Any, dim: Any, passes: int = 1) -> int:
    """`passes` is about how many PyG makes over `src`."""
    require_floats(src)
    require_work(passes * src.numel())
    require_plain(index)
    require(index.dtype == torch.int64 and index.dim() == 1, "unusual arguments")
    require(type(dim) is int and -src.dim() <= dim < src.dim(), "unusual arguments")
    return int(dim % src.dim())


def _scatter(
    _original: Function,
    src: Any,
    index: Any,
    dim: Any = 0,
    dim_size: Any = None,
    reduce: Any = "sum",
) -> Any:
    is_linear = reduce in ("sum", "add", "mean")
    axis = _axis(src, index, dim, 1 if is_linear else 8)
    require(index.shape[0] == src.shape[axis], "unusual arguments")
    require(src.numel() >= _LEAST_CHANNELS * len(index), "few channels")
    if is_linear:
        return scatter(src, index, axis, None, dim_size, reduce)
    require(reduce in ("max", "amax", "min", "amin"), "another reduction")
    require(axis == 0, "another axis")
    rows, is_max = src.reshape(len(src), -1), reduce.endswith("max")
    groups = int(index.max()) + 1 if dim_size is None else dim_size
    out = maxima.mlp_layer(rows if is_max else -rows, index=index, dim_size=groups)[0]
    out = out if is_max else 0 - out  # An empty group is 0, not -0.
    return out if src.dim() == 2 else out.view(len(out), *src.shape[1:])


def _softmax(
    _original: Function,
    src: Any,
    index: Any = None,
    ptr: Any = None,
    num_nodes: Any = None,
    dim: Any = 0,
) -> Any:
    axis = _axis(src, index if ptr is None else ptr, dim, 8)
    if ptr is not None:
        require(not extensions.WITH_SOFTMAX, "computed by pyg_lib")
        require(len(ptr) > 1 and ptr[0] == 0, "unusual arguments")
        num_nodes = len(ptr) - 1
        index = gather_csr(torch.arange(num_nodes, device="cpu"), ptr)
    require(index.shape[0] == src.shape[axis], "unusual arguments")
    out = scatter_softmax(src, index, axis, num_nodes)
    require_finite(out)  # Each of PyG's paths has its own answer to an infinite score.
    return out


def _segment(_original: Function, src: Any, ptr: Any, reduce: Any = "sum") -> Any:
    _axis(src, ptr, 0)
    # Without torch_scatter, PyG's extremes have other rules for ties and infinities.
    extremes = ("min", "max") if extensions.WITH_TORCH_SCATTER else ()
    require(reduce in ("sum", "mean", *extremes), "another reduction")
    return segment_csr(src, ptr, None, reduce)


REPLACEMENTS: dict[str, Function] = {
    "utils.scatter": _scatter,
    "utils.softmax": _softmax,
    "utils.segment": _segment,
}
