"""The real pyg_lib has samplers that sureops lacks, so it is only ever added to."""

import copy
import importlib
import importlib.util
import re
import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

# Older releases call segment_matmul on any pyg_lib, without looking whether it is there.
_OLDEST_PYG = (2, 4)


def _pyg_is_too_old() -> bool:
    """Read the source: PyG sets `__version__` after its probe, and a checkout has no metadata."""
    try:
        spec = importlib.util.find_spec("torch_geometric")
        source = Path(spec.origin).read_bytes() if spec and spec.origin else b""
    except (ValueError, OSError):
        return False
    found = re.search(rb"^__version__\s*=\s*['\"](\d+)\.(\d+)", source, re.MULTILINE)
    return found is not None and (int(found[1]), int(found[2])) < _OLDEST_PYG


def _load(spec: ModuleSpec) -> ModuleType:
    """Import from `spec` afresh. The import in progress returns what is then in sys.modules."""
    for name in [name for name in sys.modules if name.startswith(f"{spec.name}.")]:
        del sys.modules[name]
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if spec.loader:
        spec.loader.exec_module(module)
    return module


def _complete(real: ModuleType) -> None:
    """Releases before 0.6 have none of the operators on points."""
    ours = importlib.import_module("sureops.compat.stand_ins.pyg_lib")
    theirs = vars(real).setdefault("ops", ours.ops)
    for name in ours.ops.__all__:
        if not hasattr(theirs, name):
            setattr(theirs, name, getattr(ours.ops, name))


class _RealIfItImports(Loader):
    def __init__(self, ours: ModuleSpec, theirs: ModuleSpec) -> None:
        self.ours, self.theirs = ours, theirs

    def exec_module(self, module: ModuleType) -> None:
        try:
            real = _load(self.theirs)
        except Exception:  # A build for another PyTorch fails in many ways.
            _load(self.ours)
        else:
            _complete(real)


def choose(ours: ModuleSpec, theirs: ModuleSpec | None) -> ModuleSpec | None:
    if _pyg_is_too_old():
        return theirs
    if theirs is None or theirs.origin is None:  # The latter is only a folder of that name.
        return ours
    either = copy.copy(theirs)
    either.loader = _RealIfItImports(ours, theirs)
    return either
