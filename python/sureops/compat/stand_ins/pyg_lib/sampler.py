"""Random walks. Neighbour sampling needs the real pyg-lib."""

from typing import Any, NoReturn

import torch
from torch import Tensor

__all__ = ["neighbor_sample", "random_walk"]


def random_walk(
    rowptr: Tensor, col: Tensor, seed: Tensor, walk_length: int, p: float = 1.0, q: float = 1.0
) -> Tensor:
    """Return the nodes of a walk from each node of `seed`, in the dtype of `rowptr`."""
    nodes: Tensor = torch.ops.pyg.random_walk(rowptr, col, seed, walk_length, p, q)
    return nodes


def neighbor_sample(*args: Any, **kwargs: Any) -> NoReturn:
    """Here because PyTorch Geometric reads its signature, and drops pyg_lib if that fails."""
    raise ImportError("pyg_lib.sampler.neighbor_sample needs the real pyg-lib, not sureops")
