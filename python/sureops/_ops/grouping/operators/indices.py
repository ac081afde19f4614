"""The operators that only rearrange indices."""

import torch

from sureops._torch.fakes import size
from sureops._torch.operator import define

dilate_neighbors = define(
    "dilate_neighbors", lambda index, k: index.new_empty((size(index, 0), torch.sym_max(k, 0)))
)
offset_to_ptr = define(
    "offset_to_ptr",
    lambda offset: offset.new_empty(size(offset, 0) + 1, dtype=torch.int64, device="cpu"),
)
