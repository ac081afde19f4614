"""Whether a module's work may be done in its place, without calling it."""

from typing import Any

import torch
from torch.nn import Module

# PyTorch has no public list of hooks. Their dictionaries are found by their names' endings.
_REGISTRY = vars(torch.nn.modules.module)
_GLOBAL_HOOKS = [
    name
    for name in _REGISTRY
    if name.endswith("_hooks") and ("forward" in name or "backward" in name)
]
_CALL_HOOKS = ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")


def has_hooks(module: Module) -> bool:
    """Return whether something is to run before or after this module's calls."""
    return any(_REGISTRY[name] for name in _GLOBAL_HOOKS) or any(
        value for name, value in vars(module).items() if name.endswith(_CALL_HOOKS)
    )


def is_own_method(module: Module, name: str) -> bool:
    """Return whether this method is the one that the library of the module's class wrote."""
    method: Any = getattr(module, name)
    library = type(module).__module__.partition(".")[0]
    return (
        getattr(method, "__self__", None) is module
        and method.__module__.partition(".")[0] == library
        and not hasattr(method, "__wrapped__")
    )


def is_untouched(module: Module) -> bool:
    """Return whether calling this module runs its class's `forward`, and nothing else."""
    is_compiled = vars(module).get("_compiled_call_impl") is not None
    return is_own_method(module, "forward") and not (is_compiled or has_hooks(module))
