"""Lets the Python wrappers of a CUDA extension pass their own checks of `is_cuda`.

A wrapper is a module that has imported a stand-in marked `cuda_only`, or a function of one. All
other code gets the truth, since it would go on to call kernels that do not exist.
"""

import sys
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import torch

from sureops.compat import _table, stand_ins

# By a module's name and its number of globals, which grows while it is being imported.
_verdicts: dict[tuple[object, int], bool] = {}


def _is_cuda_only(value: object) -> bool:
    # Not isinstance or getattr, which would wake a lazy module.
    if type(value) is ModuleType:
        file = vars(value).get("__file__")
    elif type(value) is FunctionType:
        file = value.__globals__.get("__file__")
    else:
        return False
    if not isinstance(file, str) or not file.startswith(stand_ins.__path__[0]):
        return False
    module = Path(file).relative_to(stand_ins.__path__[0]).parts[0].removesuffix(".py")
    return any(row.cuda_only and row.module == module for row in _table.TABLE)


def _is_wrapper(scope: dict[str, Any]) -> bool:
    key = scope.get("__name__"), len(scope)
    if key not in _verdicts:
        is_ours = str(scope.get("__file__")).startswith(stand_ins.__path__[0])
        _verdicts[key] = not is_ours and any(map(_is_cuda_only, list(scope.values())))
    return _verdicts[key]


def patch() -> None:
    original: Any = torch.Tensor.is_cuda

    def is_cuda(self: torch.Tensor) -> Any:
        return original.__get__(self) or (_is_wrapper(sys._getframe(1).f_globals) and self.is_cpu)

    torch.Tensor.is_cuda = property(is_cuda, doc=original.__doc__)  # type: ignore[assignment]
