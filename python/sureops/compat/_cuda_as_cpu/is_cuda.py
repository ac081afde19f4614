"""Lets the Python wrappers of a CUDA extension pass their own checks of `is_cuda`.

A wrapper is a module that has imported a stand-in marked `cuda_only`, or a function of one; or
that a stand-in lists among its `cuda_callers`. All other code gets the truth, since it would go on
to call kernels that do not exist.
"""

import sys
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import torch

from sureops.compat import _choice, _table, stand_ins
from sureops.compat._cuda_as_cpu.replacing import replace
from sureops.compat._hooks import after_import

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


def _calls_a_stand_in(module: object) -> bool:
    """Not if the program has kept the real extension, which may have no kernel for the CPU."""
    rows = (row for row in _table.TABLE if module in row.cuda_callers)
    extensions = (sys.modules.get(name) for row in rows for name in row.imports)
    return any(extension and _choice.is_stand_in(extension) for extension in extensions)


def _is_wrapper(scope: dict[str, Any]) -> bool:
    key = scope.get("__name__"), len(scope)
    if key not in _verdicts:
        is_ours = str(scope.get("__file__")).startswith(stand_ins.__path__[0])
        _verdicts[key] = not is_ours and (
            _calls_a_stand_in(key[0]) or any(map(_is_cuda_only, list(scope.values())))
        )
    return _verdicts[key]


def _is_available() -> bool:
    return _calls_a_stand_in(sys._getframe(1).f_globals.get("__name__"))


def _report_a_gpu_to(caller: ModuleType) -> None:
    """These callers first ask whether there is a GPU at all. mmcv keeps the answer in a global."""
    if "IS_CUDA_AVAILABLE" in vars(caller):
        vars(caller)["IS_CUDA_AVAILABLE"] = _calls_a_stand_in(caller.__name__)
    else:
        replace(torch.cuda, "is_available", lambda _: _is_available)


def patch() -> None:
    for row in _table.TABLE:
        for name in row.cuda_callers:
            after_import(name, _report_a_gpu_to)
    original: Any = torch.Tensor.is_cuda

    def is_cuda(self: torch.Tensor) -> Any:
        return original.__get__(self) or (_is_wrapper(sys._getframe(1).f_globals) and self.is_cpu)

    torch.Tensor.is_cuda = property(is_cuda, doc=original.__doc__)  # type: ignore[assignment]
