"""The `chamfer` extension of GRNet, PoinTr and Point-MAE. Its caller records the graph.

AtlasNet's has the same name, but takes its results as further arguments, as `chamfer_3D` does.
"""

from torch import Tensor

from sureops.compat import _chamfer

__all__ = ["backward", "forward"]


def forward(xyz1: Tensor, xyz2: Tensor, *results: Tensor) -> list[Tensor] | int:
    """Return [dist1, dist2, idx1, idx2]."""
    if len(results) not in (0, 4):
        raise TypeError(f"chamfer.forward takes 2 or 6 arguments, not {2 + len(results)}")
    if results:
        return _chamfer.nearest_into("chamfer.forward", 3, xyz1, xyz2, *results)
    return _chamfer.nearest("chamfer.forward", 3, xyz1, xyz2)


def backward(xyz1: Tensor, xyz2: Tensor, *others: Tensor) -> list[Tensor] | int:
    """Take idx1, idx2, grad_dist1 and grad_dist2, and return both clouds' gradients."""
    if len(others) not in (4, 6):
        raise TypeError(f"chamfer.backward takes 6 or 8 arguments, not {2 + len(others)}")
    if len(others) == 6:
        return _chamfer.add_gradients("chamfer.backward", 3, xyz1, xyz2, *others)
    return _chamfer.gradients("chamfer.backward", 3, xyz1, xyz2, *others)
