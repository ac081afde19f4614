"""What an import gives when sureops has a stand-in of that name.

    What is there                                     What the program gets
    Nothing, or an original that we serve whole       The stand-in, as that copy may be broken
    An original that has more than we serve           That one if it imports, else the stand-in
    The user's own module, or another binary          Theirs

An original is recognised from its files. Importing it to ask could crash the process.
"""

import copy
import importlib
import importlib.util
import mmap
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from sureops.compat import policies, stand_ins
from sureops.compat._finder import FINDER, LAST_RESORT
from sureops.compat._table import StandIn

_BINARIES = (".so", ".pyd", ".dylib")
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_MOST_FILES = 500  # An original is small. A folder of the same name can hold a whole data set.
_searching: set[str] = set()


def is_stand_in(module: ModuleType) -> bool:
    return Path(getattr(module, "__file__", None) or "").is_relative_to(stand_ins.__path__[0])


def our_spec(row: StandIn, name: str) -> ModuleSpec:
    """Return the stand-in's code, under the name that was asked for."""
    found = PathFinder.find_spec(row.module, stand_ins.__path__)
    spec = found and importlib.util.spec_from_file_location(
        name, found.origin, submodule_search_locations=found.submodule_search_locations
    )
    if spec is None:
        raise ModuleNotFoundError(f"sureops lacks its stand-in for {name}; reinstall it", name=name)
    return spec


def find_hidden(name: str, path: Sequence[str] | None = None) -> ModuleSpec | None:
    """Return what importing `name` would find without sureops."""
    _searching.add(name)  # Another hook may ask every finder too.
    try:
        others = [f for f in sys.meta_path if f is not FINDER and f is not LAST_RESORT]
        found = (finder.find_spec(name, path) for finder in others if hasattr(finder, "find_spec"))
        return next(filter(None, found), None)
    finally:
        _searching.discard(name)


def _mentions(path: Path, pattern: bytes) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return re.search(pattern, data) is not None
    except (OSError, ValueError):  # Unreadable or empty.
        return False


def _code_in(folders: Sequence[str]) -> Iterator[Path]:
    paths = (
        Path(parent, file) for top in folders for parent, _, files in os.walk(top) for file in files
    )
    first = (path for path, _ in zip(paths, range(_MOST_FILES), strict=False))
    return (path for path in first if path.suffix in (".py", ".pyc", *_BINARIES))


def _is_only_a_folder(spec: ModuleSpec) -> bool:
    """Any folder imports, as an empty namespace package."""
    folders = list(spec.submodule_search_locations or ())
    return spec.origin is None and bool(folders) and not any(_code_in(folders))


def _is_beside_the_program(origin: Path) -> bool:
    folder = origin.parent.parent if origin.stem == "__init__" else origin.parent
    return folder.resolve() in (Path(sys.path[0] if sys.path else "").resolve(), Path.cwd())


def is_original(row: StandIn, theirs: ModuleSpec) -> bool:
    """Return whether `theirs` is the package that the row stands in for."""
    origin = Path(theirs.origin or "")
    if row.distinctive and theirs.origin and not _is_beside_the_program(origin):
        return True
    if theirs.submodule_search_locations is not None:
        is_package = our_spec(row, theirs.name).submodule_search_locations is not None
        files = list(_code_in(list(theirs.submodule_search_locations))) if is_package else []
    else:
        # An egg has a loader beside its binary, which is found if that is for another Python.
        is_egg = origin.suffix == ".py" and _mentions(origin, rb"def __bootstrap__\(")
        candidates = origin.parent.glob(f"{origin.stem}.*") if is_egg else [origin]
        files = [file for file in candidates if file.suffix in _BINARIES]
    if row.signature:
        return any(_mentions(file, row.signature) for file in files)
    return any(file.suffix in _BINARIES for file in files)


def is_in_a_library(frame: FrameType) -> bool:
    return not _LIBRARY_FOLDERS.isdisjoint(Path(frame.f_code.co_filename).parts)


def _is_asked_for_by_the_project() -> bool:
    """Return whether an import asks, and not a probe, in a file that is no installed library's."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (
        frame.f_globals.get("__name__", "").startswith(("sureops.", "importlib._"))
        or frame.f_code is importlib.import_module.__code__
    ):
        frame = frame.f_back
    if frame is None or frame.f_globals.get("__name__", "").startswith(("importlib", "pkgutil")):
        return False
    return not is_in_a_library(frame)


def _load(spec: ModuleSpec) -> ModuleType:
    """Import from `spec` afresh. The import in progress returns what is then in sys.modules."""
    for name in [name for name in sys.modules if name.startswith(f"{spec.name}.")]:
        del sys.modules[name]
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if spec.loader:
        spec.loader.exec_module(module)
    return module


class _RealIfItImports:
    """A loader."""

    def __init__(self, row: StandIn, theirs: ModuleSpec) -> None:
        self.row, self.theirs = row, theirs

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        try:
            real = _load(self.theirs)
        except Exception:  # A build for another PyTorch fails in many ways.
            _load(our_spec(self.row, self.theirs.name))
        else:
            _rule(self.row, "complete")(real)


def _rule(row: StandIn, name: str) -> Any:
    """Return a function of the row's policy, or the default one."""
    policy = importlib.import_module(f"{policies.__name__}.{row.policy}") if row.policy else None
    return getattr(policy, name, getattr(policies, name))


def is_offered(row: StandIn) -> bool:
    return bool(_rule(row, "is_offered")())


def lacking_wrappers(row: StandIn, names: Iterable[str]) -> list[str]:
    return list(_rule(row, "lacking_wrappers")(names))


def has_landmark(row: StandIn, folders: Sequence[str | Path]) -> bool:
    marks = (Path(folder, landmark) for folder in folders for landmark in row.landmarks)
    return not row.landmarks or any(mark.exists() for mark in marks)


def choose(
    row: StandIn, name: str, path: Sequence[str] | None = None, *, is_forced: bool = False
) -> ModuleSpec | None:
    """Return what importing `name` gives. None lets the import go on as usual."""
    if name in _searching:
        return None
    if is_forced:
        return our_spec(row, name)
    if "." in name and not has_landmark(row, list(path or ())):
        return None
    if (row.private and not _is_asked_for_by_the_project()) or not is_offered(row):
        return None
    theirs = find_hidden(name, path)
    if theirs is None or _is_only_a_folder(theirs):
        return our_spec(row, name)
    if theirs.origin is None and not row.signature:
        # An installed original would hide this folder. Its files stay importable here.
        both = our_spec(row, name)
        folders = both.submodule_search_locations, theirs.submodule_search_locations
        both.submodule_search_locations = [folder for some in folders for folder in some or ()]
        return both
    if not row.partial:
        return our_spec(row, name) if is_original(row, theirs) else None
    either = copy.copy(theirs)
    either.loader = _RealIfItImports(row, theirs)  # type: ignore[assignment]
    return either


def gives_stand_in(row: StandIn) -> bool:
    """Return whether the program has the stand-in, or would get it, as far as is known."""
    if not FINDER.serves(row):
        return False
    name = next((name for name in row.imports if "." not in name), None)
    if name is None:
        return True
    if name in sys.modules:
        return is_stand_in(sys.modules[name])
    spec = FINDER.find_spec(name)
    return spec is not None and not isinstance(spec.loader, _RealIfItImports)


def shift_layer() -> ModuleSpec | None:
    """Find `cuda.shift`, which is Shift-GCN's own file.

    NVIDIA's bindings are also named `cuda`, and hide that folder once PyTorch has imported them.
    """
    files = (Path(folder, "cuda", "shift.py") for folder in sys.path if isinstance(folder, str))
    file = next(filter(Path.is_file, files), None)
    return importlib.util.spec_from_file_location("cuda.shift", file.absolute()) if file else None
