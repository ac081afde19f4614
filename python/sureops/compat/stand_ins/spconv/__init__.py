"""spconv. This level has the layers of version 1.2, and `spconv.pytorch` those of version 2.3."""

from . import constants, conv, core, modules, ops, pool
from .conv import *
from .core import *
from .modules import *
from .pool import *

__version__ = "2.3.8"
__all__ = ["constants", "conv", "core", "modules", "ops", "pool"]
__all__ += [*conv.__all__, *core.__all__, *modules.__all__, *pool.__all__]
