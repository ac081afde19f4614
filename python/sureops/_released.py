"""The private modules that earlier releases' pickles name, as aliases.

A pickle names a class or function by the module that defined it. Classes also keep those names for
new pickles, since `torch.load(weights_only=True)` compares them with the classes that it may load.
"""

import inspect
import sys
import types
from collections.abc import Mapping, Sequence
from typing import Any

# For each public module: its old submodules, and the classes that each defined.
_MODULES: dict[str, dict[str, Sequence[str]]] = {
    "sureops.numpy": {
        "_cluster": (),
        "_deform": (),
        "_detect": (),
        "_grouping": (),
        "_kernels": (),
        "_neighbors": (),
        "_sampling": (),
        "_scatter": (),
        "_shift": (),
        "_targets": ("TargetProblem",),
    },
    "sureops.torch": {
        "_cluster": (),
        "_cuda": (),
        "_deform": (),
        "_deform.functions": (),
        "_deform.modules": ("DeformConv2d", "DeformConv3d"),
        "_detect": (),
        "_detect.functions": (),
        "_detect.modules": ("Detect", "MultiBoxLoss", "PriorBox"),
        "_grouping": (),
        "_grouping.functions": (),
        "_neighbors": (),
        "_sampling": (),
        "_scatter": (),
        "_scatter.functions": (),
        "_shift": ("Shift",),
    },
}


def add_aliases(package: str, namespace: Mapping[str, Any]) -> None:
    public = {name: value for name, value in namespace.items() if not name.startswith("_")}
    for name, classes in _MODULES[package].items():
        alias = types.ModuleType(f"{package}.{name}", f"An old name for part of {package}.")
        vars(alias).update(public, __path__=[])
        for kind in map(public.__getitem__, classes):
            alias.__file__ = inspect.getfile(kind)  # Where inspect and TorchScript find the source.
            kind.__module__ = alias.__name__
        sys.modules[alias.__name__] = alias
