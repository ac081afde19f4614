"""The stand-ins as distributions, for libraries that ask for a package's version."""

import functools
import os
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from sureops.compat import _choice, _table, stand_ins


def metadata_text(name: str, version: str) -> str:
    return f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nSummary: Served by sureops\n"


class _StandInDistribution(metadata.Distribution):
    def __init__(self, row: _table.StandIn, name: str, version: str) -> None:
        self._texts = {"METADATA": metadata_text(name, version), "top_level.txt": f"{row.name}\n"}

    def read_text(self, filename: str) -> str | None:
        return self._texts.get(filename)

    def locate_file(self, path: str | os.PathLike[str]) -> Any:
        return Path(stand_ins.__path__[0], path)


def distribution(name: str) -> metadata.Distribution | None:
    """Return the distribution of this name, if the program gets its stand-in."""
    wanted = _table.normalised(name)
    for row in _table.TABLE:
        is_named = row.distribution and _table.normalised(row.distribution[0]) == wanted
        if row.distribution and is_named and _choice.gives_stand_in(row):
            return _StandInDistribution(row, *row.distribution)
    return None


def patch_pkg_resources(pkg_resources: ModuleType) -> None:
    """It does not ask Python's finders."""
    original = pkg_resources.get_distribution

    @functools.wraps(original)
    def get_distribution(dist: Any) -> Any:
        try:
            return original(dist)
        except pkg_resources.DistributionNotFound:
            ours = distribution(dist) if isinstance(dist, str) else None
            if ours is None:
                raise
            return pkg_resources.Distribution(
                stand_ins.__path__[0], project_name=ours.name, version=ours.version
            )

    vars(pkg_resources)["get_distribution"] = get_distribution
