"""The import hook that serves the stand-ins."""

import importlib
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
        if name not in self.names:
            return None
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


FINDER = StandInFinder()
