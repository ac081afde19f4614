"""Tells PyTorch's two ONNX exporters of every operator, whenever each of them is imported.

Nothing of ONNX, and none of the translations, is loaded before an export meets an operator.
"""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from torch import Tensor
from torch.compiler import is_compiling, is_dynamo_compiling

from sureops._import_hooks import after_import
from sureops._torch import private
from sureops._warnings import warn

_LOWEST_OPSET = 9  # Lower than any translation takes, so that it is the one to say so.


def _translator(exporter: str, operator: Any) -> Callable[..., Any]:
    def translate(*args: Any) -> Any:
        module = import_module(f"sureops._onnx.{exporter}")
        return module.translate(private.schema_of(operator), *args)

    return translate


def register_symbolic(name: str, function: Callable[..., Any]) -> None:
    """PyTorch has deprecated the older exporter, and may come without it."""
    register = getattr(sys.modules["torch.onnx"], "register_custom_op_symbolic", None)
    if register is not None:
        # PyTorch 2.4 fails on a first parameter that is annotated with Any.
        register(name, lambda *args: function(*args), _LOWEST_OPSET)


def _tell_torchscript(operator: Any) -> None:
    register_symbolic(private.schema_of(operator).name, _translator("torchscript", operator))


def _tell_dynamo(operator: Any) -> None:
    private.register_onnx_function(operator, _translator("dynamo", operator))


class _Exporter:
    """Keeps operators until the module that they are registered with has been imported."""

    def __init__(self, module: str, tell: Callable[[Any], None]) -> None:
        self._tell = tell
        self._waiting: list[Any] | None = []
        after_import(module, self._catch_up)

    def _catch_up(self, _: Any) -> None:
        waiting, self._waiting = self._waiting, None
        for operator in waiting or ():
            self.add(operator)

    def add(self, operator: Any) -> None:
        if self._waiting is not None:
            self._waiting.append(operator)
            return
        try:
            self._tell(operator)
        except Exception as error:  # This runs within an import, which torch.compile makes too.
            warn(f"sureops cannot extend this PyTorch's ONNX exporter: {error!r}", RuntimeWarning)


_TORCHSCRIPT = _Exporter("torch.onnx", _tell_torchscript)
_DYNAMO = _Exporter(private.ONNX_EXPORTER, _tell_dynamo)


def announce(operator: Any, *, scripted_only: bool = False) -> None:
    """An export then translates `operator`, or else refuses it by name.

    A composite operator is `scripted_only`: everything but TorchScript records its parts instead.
    """
    _TORCHSCRIPT.add(operator)
    if not scripted_only:
        _DYNAMO.add(operator)


def is_exporting_onnx() -> bool:
    if is_dynamo_compiling():  # Its answer would be this too, after wrapping all of sys.modules.
        return False
    return "torch.onnx" in sys.modules and bool(sys.modules["torch.onnx"].is_in_onnx_export())


def is_tracing_for_onnx() -> bool:
    """Return whether the older exporter is running the model."""
    return not is_compiling() and private.is_tracing() and is_exporting_onnx()


def record_with_sizes(operator: Any, args: Sequence[Any]) -> Any:
    """Call `operator` under the older exporter, with tensors in the place of some numbers."""
    return import_module("sureops._onnx.traced_call").record(operator, args)


def overwrite(target: Tensor, result: Tensor) -> Tensor:
    """`target.copy_(result)`, for a result of the same shape.

    The older exporter fails on a copy into a new tensor, and on any write within a Function.
    """
    if is_tracing_for_onnx() and not private.is_view(target):
        return private.copy_by_renaming(target, result.to(target.dtype))
    return target.copy_(result)


def accumulate(target: Tensor, result: Tensor) -> Tensor:
    """`target.add_(result)`, likewise."""
    return overwrite(target, target + result) if is_tracing_for_onnx() else target.add_(result)
