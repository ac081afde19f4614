"""sureops, standing in for pyg_lib's operators on points and graphs.

PyTorch Geometric probes this module with hasattr(), and keeps its own code for what is absent.
"""

from . import _handback as _handback
from . import _operators as _operators
from . import ops, sampler

__version__ = "0.6.0"
__all__ = ["ops", "sampler"]
