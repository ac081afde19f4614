"""What torch.jit.trace records of a scatter sum, mean or standard deviation.

These are PyTorch's own operators, as with torch_scatter, so that libtorch alone can run the trace.
Every size is read from a tensor, and so follows later inputs.
"""

import operator
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from sureops._torch.exporters import is_tracing_for_onnx
from sureops._torch.private import is_tracing

from .smooth import smooth_reduction


def is_wanted() -> bool:
    """The older ONNX exporter traces too, but has better translations for our own operators."""
    return not is_compiling() and is_tracing() and not is_tracing_for_onnx()


def _aligned(index: Tensor, rank: int, axis: int) -> Tensor:
    leading = axis if index.dim() == 1 else 0
    return index.long()[(*[None] * leading, ..., *[None] * (rank - leading - index.dim()))]


def reduction(
    names: str,
    src: Tensor,
    index: Tensor,
    dim: int,
    dim_size: Any,
    initial: Tensor | None,
    reduce: str,
    correction: float = 0.0,
) -> Tensor:
    # Bad input is refused as in any other call. The trace drops this one, as nothing uses it.
    dim, size = operator.index(dim), None if dim_size is None else operator.index(dim_size)
    dtype = smooth_reduction(
        names, src, index, "scatter", dim, size, initial, reduce, correction
    ).dtype

    axis = dim % src.dim()
    if initial is not None:
        dim_size = initial.size(axis)
    elif dim_size is None:
        dim_size = torch.cat([index.flatten().long(), index.new_full((1,), -1, dtype=torch.int64)])
        dim_size = dim_size.max() + 1
    index = _aligned(index, src.dim(), axis)

    def total(values: Tensor, start: Tensor | None = None) -> Tensor:
        if start is None:
            shape = [dim_size if i == axis else values.size(i) for i in range(values.dim())]
            start = values.new_zeros(shape)
        return start.to(values.dtype).scatter_add(axis, index.expand_as(values), values)

    if dtype.is_floating_point:
        src = src.to(torch.promote_types(dtype, torch.float32))
    if reduce == "sum":
        return total(src, initial).to(dtype)
    shape = [(src if i == axis else index).size(i) for i in range(src.dim())]
    counts = total(index.new_ones(shape)).clamp(min=1)
    if reduce == "std":
        mean = (total(src) / counts).gather(axis, index.expand_as(src))
        divisor = (counts.to(src.dtype) - correction).clamp(min=1) + 1e-6
        return (total((src - mean).square(), initial) / divisor).sqrt().to(dtype)
    rounding = None if dtype.is_floating_point or dtype.is_complex else "floor"
    return total(src, initial).div(counts, rounding_mode=rounding).to(dtype)
