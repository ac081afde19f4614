"""Standard deviation of slots."""

from sureops.torch import scatter_std

from ..scatter import scatter_sum as scatter_sum
from ..utils import broadcast as broadcast

__all__ = ["scatter_std"]
