"""A list of entries, `index` (2, E) with `value`, to and from other libraries' matrices."""

from typing import Any

import numpy as np
import torch
from torch import Tensor


def to_torch_sparse(index: Tensor, value: Tensor, m: int, n: int) -> Tensor:
    return torch.sparse_coo_tensor(index, value, (m, n))


def from_torch_sparse(A: Tensor) -> tuple[Tensor, Tensor]:
    return A.indices(), A.values()


def to_scipy(index: Tensor, value: Tensor, m: int, n: int) -> Any:
    import scipy.sparse

    return scipy.sparse.coo_matrix((value.numpy(force=True), index.numpy(force=True)), (m, n))


def from_scipy(A: Any) -> tuple[Tensor, Tensor]:
    coo = A.tocoo()
    return torch.from_numpy(np.stack([coo.row, coo.col])).long(), torch.from_numpy(coo.data)
