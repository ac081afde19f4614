"""Rules for the few stand-ins that the table cannot describe.

A row's `policy` names a module here, which replaces any of these functions.
"""

from types import ModuleType


def is_offered() -> bool:
    """Return whether this environment can use the stand-in."""
    return True


def complete(real: ModuleType) -> None:
    """Add to a real package that was kept."""
