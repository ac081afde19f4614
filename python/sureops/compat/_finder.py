"""The import hooks that serve the stand-ins.

Every import of the program passes here, and under `sureops enable` so does Python's start. So this
only looks names up, and loads the modules that do more once one matches.
"""

from __future__ import annotations

import sys

from sureops.compat import _table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from importlib.machinery import ModuleSpec
    from importlib.metadata import Distribution, DistributionFinder
    from types import ModuleType


class StandInFinder:
    """The first of Python's finders. A stand-in's submodules follow from its `__path__`."""

    def __init__(self) -> None:
        self.names: set[str] = set()  # The rows that are on.
        self.overrules: dict[str, str] = {}  # "keep" or "replace", by name.
        self._last_words: set[str] = set()

    def serve(self, rows: Iterable[_table.StandIn]) -> None:
        for row in rows:
            self.names.add(row.name)
            self._last_words.update(name.rpartition(".")[2] for name in row.imports)

    def serves(self, row: _table.StandIn | None) -> bool:
        return bool(row and row.name in self.names and self.overrules.get(row.name) != "keep")

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.rpartition(".")[2] not in self._last_words:
            return None
        from sureops.compat import _choice

        for row in filter(self.serves, _table.for_import(name)):
            is_forced = self.overrules.get(row.name) == "replace"
            if spec := _choice.choose(row, name, path, is_forced=is_forced):
                return spec
        return None

    def find_distributions(
        self, context: DistributionFinder.Context | None = None
    ) -> list[Distribution]:
        """Answer a question by name. A list of everything that is installed stays true."""
        if context is None or not context.name or context.path is not sys.path:
            return []
        from sureops.compat import _metadata

        return list(filter(None, [_metadata.distribution(context.name)]))


class LastResortFinder:
    """The last of Python's finders, for what nothing else can find."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == "cuda.shift" and FINDER.serves(_table.named("shift_cuda")):
            from sureops.compat import _choice

            return _choice.shift_layer()
        for row in _table.TABLE:
            is_parent = row.orphan and any(child.startswith(f"{name}.") for child in row.imports)
            if is_parent and FINDER.serves(row):
                from importlib.machinery import ModuleSpec

                return ModuleSpec(name, None, is_package=True)
        return None


FINDER = StandInFinder()
LAST_RESORT = LastResortFinder()
