"""Graph partitioning by METIS, which needs the pymetis package."""

import torch
from torch import Tensor

__all__ = ["metis"]


def metis(
    rowptr: Tensor,
    col: Tensor,
    num_partitions: int,
    node_weight: Tensor | None = None,
    edge_weight: Tensor | None = None,
    recursive: bool = False,
) -> Tensor:
    """Return each node's part, such that parts are of about equal weight and few edges are cut."""
    parts: Tensor = torch.ops.pyg.metis(
        rowptr, col, num_partitions, node_weight, edge_weight, recursive
    )
    return parts
