"""Broadcasting of an index."""

from torch import Tensor


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """Expand the index `src` to the shape of `other`. A 1-D index lies along `dim`."""
    leading = 0
    if src.dim() == 1:
        leading = dim + other.dim() if dim < 0 else dim
    trailing = other.dim() - leading - src.dim()
    shape = [1 for _ in range(leading)] + list(src.shape) + [1 for _ in range(trailing)]
    return src.view(shape).expand(other.shape)
