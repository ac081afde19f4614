"""The real pyg_lib has more, such as a distributed sampler, so it is only ever added to."""

import importlib
import importlib.util
import re
from pathlib import Path
from types import ModuleType

# Older releases call segment_matmul on any pyg_lib, without looking whether it is there.
_OLDEST_PYG = (2, 4)


def is_offered() -> bool:
    """Read PyG's source: it sets `__version__` after its probe, and a checkout has no metadata."""
    try:
        spec = importlib.util.find_spec("torch_geometric")
        source = Path(spec.origin).read_bytes() if spec and spec.origin else b""
    except (ValueError, OSError):
        return True
    found = re.search(rb"^__version__\s*=\s*['\"](\d+)\.(\d+)", source, re.MULTILINE)
    return found is None or (int(found[1]), int(found[2])) >= _OLDEST_PYG


def complete(real: ModuleType) -> None:
    """Older releases lack some functions, such as those on points and splines."""
    ours = importlib.import_module("sureops.compat.stand_ins.pyg_lib")
    theirs = vars(real).setdefault("ops", ours.ops)
    for name in ours.ops.__all__:
        if not hasattr(theirs, name):
            setattr(theirs, name, getattr(ours.ops, name))
