"""The `knn_pytorch` of GraspNet and DenseFusion."""

from . import knn_pytorch
from .knn_pytorch import knn

__all__ = ["knn", "knn_pytorch"]
