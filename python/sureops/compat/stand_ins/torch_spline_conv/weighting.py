"""Products with blends of matrices."""

from sureops.torch import spline_weighting

__all__ = ["spline_weighting"]
