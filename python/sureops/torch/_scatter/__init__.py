"""Scatter and segment reductions, with the signatures of torch_scatter."""

from sureops.torch._scatter.functions import *
from sureops.torch._scatter.functions import __all__ as __all__
