"""Patches that wait for their module to be imported, and are not loaded before."""

from __future__ import annotations

import importlib

from sureops._import_hooks import after_import as after_import

TYPE_CHECKING = False  # This loads as Python starts, and `typing` is slow to load.
if TYPE_CHECKING:
    from types import ModuleType

    from sureops._import_hooks import Patch as Patch

_lazy_patches: dict[tuple[str, str], Patch] = {}


def lazily(module: str, function: str) -> Patch:
    """Return the patch `function` of a module of this package, which loads only when it is due."""

    def patch(target: ModuleType) -> None:
        getattr(importlib.import_module(f"{__package__}.{module}"), function)(target)

    return _lazy_patches.setdefault((module, function), patch)
