"""The pools of spconv 2.3: SparseMaxPool3d and its kin."""

from .._layers import pools

_CLASSES = pools(__name__, is_version_1=False)
globals().update(_CLASSES)
__all__ = list(_CLASSES)
