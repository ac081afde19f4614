"""Checked, fast operators for vision and point-cloud models.

The functions here take NumPy arrays, and never import PyTorch. `sureops.torch` has them for
tensors, with gradients, and `sureops.compat` serves them under the old packages' names.
"""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

from sureops import _C
from sureops._errors import InputError as InputError
from sureops.numpy import *

__version__ = _C.VERSION


def isa() -> str | None:
    """Return the instruction set in use, or None if SUREOPS_ISA names one that cannot run."""
    return _C.isa()


def available_isas() -> list[str]:
    """Return the instruction sets that SUREOPS_ISA may name here, slowest first."""
    return list(_C.ISAS)


def __getattr__(name: str) -> _ModuleType:
    if name in ("torch", "compat"):
        return _import_module(f"sureops.{name}")
    raise AttributeError(f"module 'sureops' has no attribute {name!r}")
