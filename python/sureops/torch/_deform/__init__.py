"""Deformable convolution in 2D and 3D."""

from sureops.torch._deform.functions import deform_conv2d, deform_conv3d
from sureops.torch._deform.modules import DeformConv2d, DeformConv3d

__all__ = ["DeformConv2d", "DeformConv3d", "deform_conv2d", "deform_conv3d"]
