"""sureops, standing in for pyg_lib.

PyTorch Geometric probes this module with hasattr(), and keeps its own code for what is absent.
"""

from sureops.compat import _metis

from . import _operators as _operators
from . import _sampling_operators as _sampling_operators
from . import ops, sampler

__version__ = "0.6.0"
__all__ = ["ops", "sampler"]

if _metis.is_installed():
    from . import partition

    __all__ += ["partition"]
