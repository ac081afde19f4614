"""The `torch.ops` names of the old packages."""

from collections.abc import Callable
from typing import Any

import torch

from sureops._torch.script import define_composite, implement_composite

# Dropping a library would unregister its operators.
_LIBRARIES: list[torch.library.Library] = []


def cuda_version() -> int:
    """-1 means that no CUDA version has to match PyTorch's."""
    return -1


def provide(namespace: str, *functions: Callable[..., Any], **by_schema: Any) -> None:
    """Register annotated functions under their own names, except where one is there already.

    A signature that annotations cannot spell is given as `name=(schema, function)`.
    """
    library = torch.library.Library(namespace, "FRAGMENT")
    _LIBRARIES.append(library)
    existing = getattr(torch.ops, namespace)
    for function in functions:
        if not hasattr(existing, function.__name__):
            define_composite(library, function)
    for name, (schema, function) in by_schema.items():
        if not hasattr(existing, name):
            library.define(name + schema)
            implement_composite(library, name, function)
