"""What every replacement shares: when it may run, and how it gives way to the library."""

import functools
import math
import re
import sys
from collections.abc import Callable, Collection
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from sureops._errors import InputError
from sureops._torch.modes import is_eager
from sureops._torch.private import in_forward_mode
from sureops.compat._accelerate import report

Function = Callable[..., Any]
KEPT = object()  # In place of a result: the library is to compute it.
# A call that touches fewer elements, or does as little, is over before our checks are.
LEAST_WORK = 1 << 16
_PLAIN = (Tensor, torch.nn.Parameter)


class KeepError(Exception):
    """Leaves a call to the library, for this reason. The call must have changed nothing yet."""


class Accepted(functools.partial[Any]):
    """The rest of a call. It has side effects, so it cannot be given back, and its errors stand."""


def require(condition: Any, reason: str) -> None:
    if not condition:
        raise KeepError(reason)


def require_eager() -> None:
    require(is_eager(()) and not in_forward_mode(), "traced or transformed")
    require(not torch.is_autocast_enabled("cpu"), "autocast")


def require_work(elements: int) -> None:
    require(elements > 0 and elements >= LEAST_WORK, "small")


def require_plain(*values: Any) -> None:
    for value in values:
        require(type(value) in _PLAIN, "not a plain tensor")
        require(value.is_cpu, "not on the CPU")
        require(value.layout == torch.strided and not value.is_nested, "not a dense tensor")


def require_floats(first: Any, *others: Any) -> None:
    """Libraries round 16-bit sums as they go, which the kernels do not. `others` may hold None."""
    given = [first, *[value for value in others if value is not None]]
    require_plain(*given)
    require(first.dtype in (torch.float32, torch.float64), "not float32 or float64")
    require(all(value.dtype == first.dtype for value in given), "mixed dtypes")


def is_finite(*tensors: Tensor | None) -> bool:
    """One pass over each. Values so large that their sum overflows count as infinite."""
    return all(t is None or math.isfinite(t.detach().sum()) for t in tensors)


def require_finite(*tensors: Tensor | None) -> None:
    require(is_finite(*tensors), "NaN or infinity")


def attempt(name: str, fast: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Return the result of `fast`, or KEPT. A bad call is kept too, for the library's own error."""
    try:
        require_eager()
        result = fast(*args, **kwargs)
    except KeepError as reason:
        report.record(name, str(reason))
    except (InputError, TypeError):
        report.record(name, "arguments that sureops refuses")
    else:
        report.record(name, report.REPLACED)
        return result() if isinstance(result, Accepted) else result
    return KEPT


def replacement(name: str, original: Function, fast: Function) -> Function:
    """Return a function that tries `fast(original, ...)` before `original(...)`."""

    @functools.wraps(original)
    def replaced(*args: Any, **kwargs: Any) -> Any:
        if not is_compiling():
            result = attempt(name, fast, original, *args, **kwargs)
            if result is not KEPT:
                return result
        return original(*args, **kwargs)

    vars(replaced)["__prepare_scriptable__"] = lambda: original
    return replaced


def replace_functions(package: ModuleType, functions: dict[str, Function]) -> None:
    """Replace these functions, such as "ops.nms", wherever the package has imported them."""
    replaced = {}
    for path, fast in functions.items():
        original: Any = functools.reduce(getattr, path.split("."), package)
        name = f"{package.__name__}.{path}"
        if original.__module__.startswith(package.__name__) and not hasattr(
            original, "__wrapped__"
        ):
            replaced[original.__name__] = original, replacement(name, original, fast)
        else:
            report.record(name, "changed by other code")
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{package.__name__}.") and isinstance(module, ModuleType):
            for attribute, (original, function) in replaced.items():
                if vars(module).get(attribute) is original:
                    setattr(module, attribute, function)


def is_known(package: ModuleType, releases: Collection[str]) -> bool:
    """Return whether the package's version, such as 2.7.0, belongs to one of these, such as 2.7."""
    version = str(getattr(package, "__version__", None))
    found = re.match(r"\d+\.\d+", version)
    if found and found[0] in releases:
        return True
    report.record(package.__name__, f"unknown version {version}")
    return False
