"""The earlier name of D3D."""

from sureops.compat.stand_ins.D3D import deform_conv_backward, deform_conv_forward

__all__ = ["deform_conv_backward", "deform_conv_forward"]
