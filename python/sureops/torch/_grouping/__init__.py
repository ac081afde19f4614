"""Grouping, interpolation and attention over neighbours."""

from sureops.torch._grouping.functions import *
from sureops.torch._grouping.functions import __all__ as __all__
