"""The control points of each edge, and their weights."""

from sureops.torch import spline_basis

__all__ = ["spline_basis"]
