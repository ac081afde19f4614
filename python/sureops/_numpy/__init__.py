"""The functions of `sureops._ops`, imported a second time, to serve NumPy arrays.

This package's path goes on into that folder. So `sureops._numpy.shift.functions` is the file
`_ops/shift/functions.py`, and its `from ..backend import` finds the `backend.py` here.
"""

import importlib
import pkgutil
import sys
import types
from typing import Any

from sureops import _ops

__path__ = [*__path__, *_ops.__path__]


def load_functions() -> dict[str, Any]:
    """Return every family's public functions, by name."""
    families = [module.name for module in pkgutil.iter_modules(_ops.__path__) if module.ispkg]
    kernels = importlib.import_module(f"{__name__}.kernels").kernels
    for family in families:
        operators = types.ModuleType(f"{__name__}.{family}.operators", "The C kernels.")
        vars(operators).update(vars(kernels))
        sys.modules[operators.__name__] = operators
    modules = [importlib.import_module(f"{__name__}.{family}.functions") for family in families]
    return {name: getattr(module, name) for module in modules for name in module.__all__}
