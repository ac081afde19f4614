"""include/sureops/neighbors.h as PyTorch operators. None has a gradient."""

import torch
from torch import Tensor

from sureops._torch.fakes import dynamic_size, size
from sureops._torch.operator import define

_NARROW = (torch.float16, torch.bfloat16, torch.float32)


def _fake_edges(x: Tensor) -> Tensor:
    return x.new_empty((2, dynamic_size()), dtype=torch.int64)


def _fake_padded(x: Tensor, y: Tensor, k: int, int32: bool) -> tuple[Tensor, Tensor]:
    shape = (size(y, 0), torch.sym_max(k, 0))
    narrow = x.dtype in _NARROW and y.dtype in _NARROW
    return (
        x.new_empty(shape, dtype=torch.int32 if int32 else torch.int64),
        x.new_empty(shape, dtype=torch.float32 if narrow else torch.float64),
    )


knn = define("knn", _fake_edges)
knn_graph = define("knn_graph", _fake_edges)
radius = define("radius", _fake_edges)
radius_graph = define("radius_graph", _fake_edges)
nearest = define("nearest", lambda x: x.new_empty(size(x, 0), dtype=torch.int64), capturable=False)
knn_padded = define("knn_padded", _fake_padded)
radius_padded = define("radius_padded", _fake_padded)
ball_query = define("ball_query", _fake_padded, capturable=False)
