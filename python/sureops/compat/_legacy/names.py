"""Puts names back, and leaves alone any that a library still has."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


def add_names(module: ModuleType, **names: object) -> None:
    for name, value in names.items():
        vars(module).setdefault(name, value)


def add_module(parent: ModuleType, child: str, **names: object) -> None:
    """Make `parent.child` an attribute and an import, unless the package has such a file."""
    name = f"{parent.__name__}.{child}"
    if name in sys.modules or PathFinder.find_spec(name, parent.__path__):
        return
    module = sys.modules[name] = ModuleType(name)
    module.__spec__ = ModuleSpec(name, None)
    add_names(module, **names)
    add_names(parent, **{child: module})
