"""The usual calls of pkg_resources, which setuptools has removed, over importlib.

Libraries that find this module expect more of it than one program needs. Versions and requirements
are parsed by `packaging`, which loads only for them.
"""

import importlib
import os
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator
from importlib import metadata
from typing import Any

__all__ = [
    "Distribution",
    "DistributionNotFound",
    "ResolutionError",
    "VersionConflict",
    "declare_namespace",
    "get_distribution",
    "iter_entry_points",
    "parse_requirements",
    "parse_version",
    "require",
    "resource_exists",
    "resource_filename",
    "resource_listdir",
    "resource_stream",
    "resource_string",
    "working_set",
]


class ResolutionError(Exception):
    pass


class DistributionNotFound(ResolutionError):
    pass


class VersionConflict(ResolutionError):
    pass


def _packaging() -> Any:
    for part in ("requirements", "version"):
        importlib.import_module(f"packaging.{part}")
    return sys.modules["packaging"]


def parse_version(version: str) -> Any:
    return _packaging().version.parse(version)


def parse_requirements(strs: str | Iterable[str]) -> Iterator[Any]:
    for text in [strs] if isinstance(strs, str) else strs:
        lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines())
        yield from map(_packaging().requirements.Requirement, filter(None, lines))


class Distribution:
    def __init__(self, installed: metadata.Distribution) -> None:
        self._installed = installed
        self.project_name = re.sub(r"[^A-Za-z0-9.]+", "-", installed.metadata["Name"] or "")
        self.key, self.version = self.project_name.lower(), installed.version
        self.location = os.path.normpath(str(installed.locate_file("")))

    def __str__(self) -> str:
        return f"{self.project_name} {self.version}"

    @property
    def parsed_version(self) -> Any:
        return parse_version(self.version)

    def has_metadata(self, name: str) -> bool:
        return self._installed.read_text(name) is not None

    def get_metadata(self, name: str) -> str:
        text = self._installed.read_text(name)
        if text is None:
            raise FileNotFoundError(f"the metadata of {self} has no file {name!r}")
        return text


def get_distribution(dist: Any) -> Distribution:
    """Return the installed distribution that has this name, or meets this requirement."""
    is_name = re.fullmatch(r"[\w.-]+", str(dist))
    wanted = None if is_name else _packaging().requirements.Requirement(str(dist))
    try:
        found = Distribution(metadata.distribution(wanted.name if wanted else str(dist)))
    except metadata.PackageNotFoundError:
        raise DistributionNotFound(f"the distribution {str(dist)!r} is not installed") from None
    if wanted and not wanted.specifier.contains(found.version, prereleases=True):
        raise VersionConflict(f"{found} is installed, but {wanted} is required")
    return found


def require(*requirements: str | Iterable[str]) -> list[Distribution]:
    """Check these requirements, though not theirs in turn."""
    wanted = (each for texts in requirements for each in parse_requirements(texts))
    return [get_distribution(each) for each in wanted if not each.marker or each.marker.evaluate()]


def iter_entry_points(group: str, name: str | None = None) -> Iterator[metadata.EntryPoint]:
    return (point for point in metadata.entry_points(group=group) if name in (None, point.name))


class _WorkingSet:
    iter_entry_points = staticmethod(iter_entry_points)

    def __iter__(self) -> Iterator[Distribution]:
        return iter(self.by_key.values())

    @property
    def by_key(self) -> dict[str, Distribution]:
        last_first = reversed(list(map(Distribution, metadata.distributions())))
        return {each.key: each for each in last_first}  # The first on the path wins.


working_set = _WorkingSet()


def resource_filename(package_or_requirement: str, resource_name: str) -> str:
    module = importlib.import_module(package_or_requirement)
    folder = os.path.dirname(module.__file__) if module.__file__ else next(iter(module.__path__))
    return os.path.join(folder, *resource_name.split("/"))


def resource_exists(package_or_requirement: str, resource_name: str) -> bool:
    return os.path.exists(resource_filename(package_or_requirement, resource_name))


def resource_listdir(package_or_requirement: str, resource_name: str) -> list[str]:
    return os.listdir(resource_filename(package_or_requirement, resource_name))


def resource_stream(package_or_requirement: str, resource_name: str) -> Any:
    return open(resource_filename(package_or_requirement, resource_name), "rb")


def resource_string(package_or_requirement: str, resource_name: str) -> Any:
    with resource_stream(package_or_requirement, resource_name) as file:
        return file.read()


def declare_namespace(packageName: str) -> None:
    package = sys.modules[packageName]
    package.__path__ = pkgutil.extend_path(package.__path__, packageName)


def __getattr__(name: str) -> Any:
    if name == "packaging":  # The original had a copy, which CLIP imports.
        return _packaging()
    raise AttributeError(
        f"sureops's stand-in for pkg_resources has no {name!r}; 'setuptools<81' has the original"
    )
