"""Softmax within slots."""

from sureops.torch import scatter_log_softmax, scatter_softmax

from ..scatter import scatter_max as scatter_max
from ..scatter import scatter_sum as scatter_sum
from ..utils import broadcast as broadcast

__all__ = ["scatter_log_softmax", "scatter_softmax"]
