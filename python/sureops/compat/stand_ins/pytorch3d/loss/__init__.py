"""PyTorch3D's loss on clouds."""

from .chamfer import chamfer_distance

__all__ = ["chamfer_distance"]
