"""The `fill_value` of torch_scatter 1.x: what the result holds before the reduction starts."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from torch import Tensor

_FUNCTIONS = ("scatter_add", "scatter_max", "scatter_mean", "scatter_min", "scatter_mul")


def _with_fill_value(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def scatter(
        src: Tensor,
        index: Tensor,
        dim: int = -1,
        out: Tensor | None = None,
        dim_size: int | None = None,
        fill_value: float | None = None,
    ) -> Any:
        if fill_value is None:
            return function(src, index, dim, out, dim_size)
        if out is None:
            # Only the shape is needed, but this call also checks the arguments.
            plain = function(src.detach(), index, dim, None, dim_size)
            out = (plain[0] if isinstance(plain, tuple) else plain).fill_(fill_value)
        result = function(src, index, dim, out, dim_size)
        if not isinstance(result, tuple):
            return result
        values, arg = result
        return values, arg.masked_fill(arg == src.size(dim), -1)  # 1.x's mark for "no element".

    # TorchScript goes on using the function itself.
    vars(scatter).setdefault("__prepare_scriptable__", lambda: function)
    return scatter


def restore_fill_value(torch_scatter: ModuleType) -> None:
    if getattr(torch_scatter, "__version__", "").startswith("2."):
        for name in _FUNCTIONS:
            function = _with_fill_value(getattr(torch_scatter, name))
            function.__module__ = torch_scatter.__name__  # For pickle.
            setattr(torch_scatter, name, function)
