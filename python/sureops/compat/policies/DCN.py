"""`DCN` also names users' packages, and a 2D extension. Only the 3D extension is replaced."""

from importlib.machinery import ModuleSpec

from sureops.compat.policies._binaries import may_replace

# The mangled C++ name ends with an `i` for each int argument: 15 in 3D, and 11 in 2D.
_FORWARD_IN_3D = rb"deform_conv_(cuda_)?forward\w{1,80}i{15}"


def choose(ours: ModuleSpec, theirs: ModuleSpec | None) -> ModuleSpec | None:
    return ours if may_replace(theirs, _FORWARD_IN_3D) else None
