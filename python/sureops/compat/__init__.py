"""Serves sureops under the import names of the packages that it replaces."""

import sys
import warnings
from types import ModuleType

from sureops._errors import InputError
from sureops.compat._finder import FINDER, SHIFT_LAYER_FINDER, STAND_INS, is_stand_in
from sureops.compat._hooks import after_import
from sureops.compat._legacy import RESTORERS

__all__ = ["STAND_INS", "install"]


def install(*packages: str, cuda_as_cpu: bool = False, legacy: bool = False) -> None:
    """Make `import torch_scatter` and the like give sureops, even if the old package is installed.

    Call it before the model's imports. `packages` limits it to some of STAND_INS. It imports
    nothing itself, and a second call does no harm.

    `cuda_as_cpu` makes code that was written for a GPU run on the CPU, and `legacy` restores what
    old code expects of NumPy, PyTorch, PyYAML and yapf. Both last until the process ends;
    docs/cli.md lists what they change.
    """
    for name in packages:
        if name not in STAND_INS:
            choices = ", ".join(STAND_INS)
            raise InputError(
                f"install: there is no stand-in for {name!r}; the choices are {choices}"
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
    if cuda_as_cpu:
        after_import("torch", _map_cuda_to_cpu)
    if legacy:
        for name, restore in RESTORERS.items():
            after_import(name, restore)


def _map_cuda_to_cpu(torch: ModuleType) -> None:
    from sureops.compat._cuda_as_cpu import patch  # It imports PyTorch.

    patch()


def _warn(problem: str) -> None:
    warnings.warn(f"{problem}; call sureops.compat.install() first", RuntimeWarning, stacklevel=3)
