"""Recognises an old extension from its file. Importing it to ask could crash the process."""

import mmap
import re
from importlib.machinery import ModuleSpec
from pathlib import Path


def _mentions(path: Path, pattern: bytes) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return re.search(pattern, data) is not None
    except (OSError, ValueError):  # Unreadable or empty.
        return False


def may_replace(theirs: ModuleSpec | None, symbol: bytes) -> bool:
    """Return whether `theirs` is no module at all, or a binary with a match for `symbol`."""
    if theirs is None:
        return True
    folders = theirs.submodule_search_locations
    if folders is not None:  # Any folder of that name imports, as an empty namespace package.
        return theirs.origin is None and not any(
            next(Path(folder).rglob(pattern), None)
            for folder in folders
            for pattern in ("*.py", "*.pyc", "*.so")
        )
    path = Path(theirs.origin or "")
    # An egg has a loader beside its binary, which is found if that was built for another Python.
    if path.suffix == ".py" and _mentions(path, rb"def __bootstrap__\("):
        return any(_mentions(binary, symbol) for binary in path.parent.glob(f"{path.stem}.*so"))
    return path.suffix == ".so" and _mentions(path, symbol)
