"""ChamferDistancePytorch's extensions. The name that imports this file gives the width."""

from torch import Tensor

from sureops.compat import _chamfer

__all__ = ["backward", "forward"]

_NAME = __name__.rpartition(".")[2]
_WIDTH = int(_NAME[-2])


def forward(
    xyz1: Tensor, xyz2: Tensor, dist1: Tensor, dist2: Tensor, idx1: Tensor, idx2: Tensor
) -> int:
    return _chamfer.nearest_into(f"{_NAME}.forward", _WIDTH, xyz1, xyz2, dist1, dist2, idx1, idx2)


def backward(
    xyz1: Tensor,
    xyz2: Tensor,
    gradxyz1: Tensor,
    gradxyz2: Tensor,
    graddist1: Tensor,
    graddist2: Tensor,
    idx1: Tensor,
    idx2: Tensor,
) -> int:
    """Add to `gradxyz1` and `gradxyz2`."""
    others = gradxyz1, gradxyz2, graddist1, graddist2, idx1, idx2
    return _chamfer.add_gradients(f"{_NAME}.backward", _WIDTH, xyz1, xyz2, *others)
