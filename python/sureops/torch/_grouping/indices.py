"""The operators that only rearrange indices."""

import torch

from sureops.torch._grouping.results import size
from sureops.torch._kernels import kernels
from sureops.torch._operator import define

dilate = define(
    "_dilate_neighbors(str names, Tensor index, SymInt k, SymInt dilation) -> Tensor",
    lambda *args: kernels.dilate_neighbors(*args, True),
    lambda names, index, k, dilation: index.new_empty((size(index, 0), torch.sym_max(k, 0))),
)

ends_to_ptr = define(
    "_offset_to_ptr(str names, Tensor offset, SymInt? points) -> Tensor",
    lambda *args: kernels.offset_to_ptr(*args, True),
    lambda names, offset, points: offset.new_empty(
        size(offset, 0) + 1, dtype=torch.int64, device="cpu"
    ),
    anywhere=("offset",),
)
