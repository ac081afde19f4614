"""The whole convolution."""

from sureops.torch import spline_basis, spline_conv, spline_weighting

__all__ = ["spline_basis", "spline_conv", "spline_weighting"]
