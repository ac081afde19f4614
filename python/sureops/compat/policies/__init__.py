"""Rules for the few stand-ins that the table cannot describe.

A row's `policy` names a module here, which replaces any of these functions.
"""

from collections.abc import Iterable
from types import ModuleType


def is_offered() -> bool:
    """Return whether this environment can use the stand-in."""
    return True


def complete(real: ModuleType) -> None:
    """Add to a real package that was kept."""


def lacking_wrappers(names: Iterable[str]) -> list[str]:
    """Of these Python wrappers round the extension, return those whose kernels are missing."""
    return []
