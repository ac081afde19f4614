"""Pointnet2_PyTorch's package: the PointNet++ operators with gradients, and its layers."""

from . import pointnet2_modules, pointnet2_utils
from ._version import __version__ as __version__

__all__ = ["pointnet2_modules", "pointnet2_utils"]
