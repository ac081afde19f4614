"""The layers of spconv 2.3."""

from . import conv, core, functional, modules, ops, pool
from .conv import *
from .core import *
from .modules import *
from .pool import *

__all__ = ["conv", "core", "functional", "modules", "ops", "pool"]
__all__ += [*conv.__all__, *core.__all__, *modules.__all__, *pool.__all__]
