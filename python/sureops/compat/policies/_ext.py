"""Many projects call their extension `_ext`. Only that of DCNv2 is replaced."""

from importlib.machinery import ModuleSpec

from sureops.compat.policies._binaries import may_replace


def choose(ours: ModuleSpec, theirs: ModuleSpec | None) -> ModuleSpec | None:
    return ours if may_replace(theirs, rb"dcn_v2_forward") else None
