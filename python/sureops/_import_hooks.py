"""Patches a module as soon as it has been imported, without importing it."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # This loads as Python starts, and `typing` is slow to load.
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Patch = Callable[[ModuleType], None]

_patches: dict[str, list[Patch]] = {}


class _PatchingLoader:
    """Takes a loader's place until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        for patch in _patches[self._spec.name]:
            patch(module)


class _Watcher:
    def __init__(self) -> None:
        self._searching: set[str] = set()  # Another hook may ask every finder too.

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _patches or name in self._searching:
            return None
        self._searching.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._searching.discard(name)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _PatchingLoader(spec)  # type: ignore[assignment]
        return spec


_WATCHER = _Watcher()


def after_import(name: str, patch: Patch) -> None:
    """Call `patch(module)` once the module is imported, which may be now. A repeat does nothing."""
    patches = _patches.setdefault(name, [])
    if patch in patches:
        return
    patches.append(patch)
    if _WATCHER not in sys.meta_path:
        sys.meta_path.insert(0, _WATCHER)
    if (module := sys.modules.get(name)) is not None:
        patch(module)
