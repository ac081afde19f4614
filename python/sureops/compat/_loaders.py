"""PyTorch's other ways to reach an extension: compiling it on import, and a TorchScript file."""

import functools
import importlib
import importlib.util
import os
import re
from types import ModuleType
from typing import Any

from sureops.compat import _table
from sureops.compat._finder import FINDER


@functools.cache
def _loaded(row: _table.StandIn, name: str) -> ModuleType:
    """It stays out of sys.modules, since the caller often has a Python file of the same name."""
    from sureops.compat._choice import our_spec

    spec = our_spec(row, name)
    module = importlib.util.module_from_spec(spec)
    if spec.loader:
        spec.loader.exec_module(module)
    return module


def patch_cpp_extension(cpp_extension: ModuleType) -> None:
    original = cpp_extension.load

    @functools.wraps(original)
    def load(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(("name", "sources"), args, strict=False)) | kwargs
        name, sources = given.get("name"), given.get("sources", ())
        files = sources if isinstance(sources, (list, tuple)) else [sources]
        paths = [os.fsdecode(file) for file in files if isinstance(file, (str, os.PathLike))]
        row = _table.for_load(name, paths) if isinstance(name, str) else None
        return _loaded(row, name) if row and FINDER.serves(row) else original(*args, **kwargs)

    vars(cpp_extension)["load"] = load


def _provider(error: RuntimeError) -> str | None:
    """Return the module that registers the operator which a file needs, if we serve it."""
    found = re.search(r"Unknown builtin op: (\w+)::", str(error))
    if found and found[1] == "sureops":
        return "sureops.torch"
    rows = (row for row in _table.TABLE if found and row.namespace == found[1])
    return next((row.name for row in rows if FINDER.serves(row)), None)


def patch_jit_load(torch: ModuleType) -> None:
    original = torch.jit.load

    @functools.wraps(original)
    def load(f: Any, *args: Any, **kwargs: Any) -> Any:
        start = f.tell() if getattr(f, "seekable", bool)() else None
        imported = set()
        while True:
            try:
                return original(f, *args, **kwargs)
            except RuntimeError as error:
                provider = _provider(error)
                if (
                    provider is None
                    or provider in imported
                    or (hasattr(f, "read") and start is None)
                ):
                    raise
            imported.add(provider)
            importlib.import_module(provider)
            if start is not None:
                f.seek(start)

    load.__module__ = torch.jit.__name__  # For pickle.
    torch.jit.load = load
