"""sureops, standing in for torch_spline_conv."""

from . import _operators
from .basis import spline_basis
from .conv import spline_conv
from .weighting import spline_weighting

__version__ = "1.2.2"
__all__ = ["__version__", "spline_basis", "spline_conv", "spline_weighting"]

cuda_version = _operators.cuda_version()
