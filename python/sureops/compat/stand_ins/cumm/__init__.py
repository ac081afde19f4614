"""The part of cumm through which programs hand arrays to spconv's voxel generators."""

from . import tensorview

__version__ = "0.7.11"
__all__ = ["tensorview"]
