"""The import hooks that serve the stand-ins."""

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from sureops.compat import policies, stand_ins

STAND_INS = tuple(module.name for module in pkgutil.iter_modules(stand_ins.__path__))
_POLICIES = {module.name for module in pkgutil.iter_modules(policies.__path__)}


def is_stand_in(module: ModuleType) -> bool:
    return Path(getattr(module, "__file__", None) or "").is_relative_to(stand_ins.__path__[0])


class StandInFinder:
    """Finds top-level names only: their submodules follow from `__path__`."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return self.choose(name) if name in self.names else None

    def choose(self, name: str) -> ModuleSpec | None:
        """Return what importing a stand-in's name gives once it is installed."""
        ours = PathFinder.find_spec(name, stand_ins.__path__)
        if name not in _POLICIES:
            return ours
        policy = importlib.import_module(f"{policies.__name__}.{name}")
        chosen: ModuleSpec | None = policy.choose(ours, self.find_hidden(name))
        return chosen

    def find_hidden(self, name: str) -> ModuleSpec | None:
        """Return what importing `name` would find without this hook."""
        others = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
        return next(filter(None, (finder.find_spec(name, None) for finder in others)), None)


class ShiftLayerFinder:
    """The last resort for `cuda.shift`, which is Shift-GCN's own file.

    NVIDIA's bindings are also named `cuda`, and hide that folder once PyTorch has imported them.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "cuda.shift":
            return None
        files = (Path(folder, "cuda", "shift.py") for folder in sys.path if isinstance(folder, str))
        file = next(filter(Path.is_file, files), None)
        return importlib.util.spec_from_file_location(name, file.absolute()) if file else None


FINDER = StandInFinder()
SHIFT_LAYER_FINDER = ShiftLayerFinder()
