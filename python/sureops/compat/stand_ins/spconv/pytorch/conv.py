"""The convolutions of spconv 2.3: SubMConv3d and its kin."""

from .._layers import SparseConvolution as SparseConvolution
from .._layers import convolutions

_CLASSES = convolutions(SparseConvolution, __name__)
globals().update(_CLASSES)
__all__ = list(_CLASSES)
