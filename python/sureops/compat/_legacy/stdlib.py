"""Names that Python's library has dropped. This loads as Python starts, so it imports little."""

from __future__ import annotations

from sureops.compat._legacy.names import add_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType
    from typing import Any


def restore_abstract_classes(collections: ModuleType) -> None:
    """`collections.Iterable` and the rest, until Python 3.9."""
    import _collections_abc as abc  # The public name cannot be imported until its parent has been.

    add_names(collections, **{name: vars(abc)[name] for name in abc.__all__ if name in vars(abc)})


def _find_loader(name: str, path: Sequence[str] | None = None) -> Any:
    from importlib import machinery, util

    spec = util.find_spec(name) if path is None else machinery.PathFinder.find_spec(name, path)
    return spec and spec.loader


def restore_importlib(importlib: ModuleType) -> None:
    """Until Python 3.11."""
    add_names(importlib, find_loader=_find_loader)


def restore_pkgutil(pkgutil: ModuleType) -> None:
    """Until Python 3.13."""
    add_names(pkgutil, find_loader=_find_loader)


def restore_getargspec(inspect: ModuleType) -> None:
    """Until Python 3.10."""
    from collections import namedtuple

    arg_spec = namedtuple("arg_spec", "args varargs keywords defaults")

    def getargspec(func: Any) -> Any:
        return arg_spec(*inspect.getfullargspec(func)[:4])

    add_names(inspect, getargspec=getargspec)


def restore_clock(time: ModuleType) -> None:
    """Until Python 3.7."""
    add_names(time, clock=time.process_time)
