"""Serves sureops under the import names of the packages that it replaces."""

import sys
import warnings

from sureops._errors import InputError
from sureops.compat._finder import FINDER, SHIFT_LAYER_FINDER, STAND_INS, is_stand_in

__all__ = ["STAND_INS", "install"]


def install(*packages: str) -> None:
    """Make `import torch_scatter` and the like give sureops, even if the old package is installed.

    Call it before the model's imports. `packages` limits it to some of STAND_INS. It imports
    nothing itself, and a second call does no harm.
    """
    for name in packages:
        if name not in STAND_INS:
            raise InputError(
                f"install: there is no stand-in for {name!r}; the choices are {', '.join(STAND_INS)}"
            )
    new = set(packages or STAND_INS) - FINDER.names
    for name in sorted(new):
        if (module := sys.modules.get(name)) is not None and not is_stand_in(module):
            _warn(f"{name} is already imported, so sureops cannot replace it")
    if "torch_geometric" in sys.modules and new & {"torch_scatter", "torch_cluster", "pyg_lib"}:
        _warn("torch_geometric is already imported, and looks for its extensions only once")
    FINDER.names |= new
    if FINDER not in sys.meta_path:
        sys.meta_path.insert(0, FINDER)
    if "shift_cuda" in FINDER.names and SHIFT_LAYER_FINDER not in sys.meta_path:
        sys.meta_path.append(SHIFT_LAYER_FINDER)


def _warn(problem: str) -> None:
    warnings.warn(f"{problem}; call sureops.compat.install() first", RuntimeWarning, stacklevel=3)
