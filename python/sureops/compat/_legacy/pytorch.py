"""PyTorch's removed names, and habits from before its version 1.0."""

import collections.abc
import dis
import functools
import inspect
import math
import sys
import urllib.parse
import warnings
from types import CodeType, ModuleType
from typing import Any

from sureops.compat._legacy.names import add_module, add_names


def restore(torch: ModuleType) -> None:
    _restore_six(torch)
    restore_downloads(torch.hub)
    _restore_function_calls(torch)
    _restore_first_of_scalar(torch)
    _tolerate_unscriptable(torch)
    torch.utils.data.dataloader._BaseDataLoaderIter.next = lambda self: next(self)


def _restore_six(torch: ModuleType) -> None:
    add_module(
        torch,
        "_six",
        PY2=False,
        PY3=True,
        PY37=True,
        container_abcs=collections.abc,
        inf=math.inf,
        int_classes=int,
        nan=math.nan,
        string_classes=(str, bytes),
    )


def restore_downloads(module: ModuleType) -> None:
    hub = sys.modules["torch.hub"]
    add_names(
        module,
        _download_url_to_file=hub.download_url_to_file,
        urlparse=urllib.parse.urlparse,
        HASH_REGEX=hub.HASH_REGEX,
    )


def _restore_function_calls(torch: ModuleType) -> None:
    base = torch.autograd.Function

    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not hasattr(self.forward, "__self__"):  # A static `forward` is today's kind.
            return self.apply(*args, **kwargs)
        trains = torch.is_grad_enabled() and any(getattr(a, "requires_grad", False) for a in args)
        if trains and type(self).backward is not base.backward:
            warnings.warn(
                f"{type(self).__name__} is an old-style autograd.Function, so sureops runs it "
                "without gradients; to train through it, make forward and backward static",
                RuntimeWarning,
                stacklevel=2,
            )
        with torch.no_grad():
            return self.forward(*args, **kwargs)

    base.__call__ = call


@functools.lru_cache(maxsize=1024)
def _takes_item_zero(code: CodeType, offset: int) -> bool:
    """Return whether the instructions after `offset` are those of `[0]`."""
    later = (each for each in dis.get_instructions(code) if each.offset > offset)
    steps = (each for each in later if each.opname != "EXTENDED_ARG")
    load, use = next(steps, None), next(steps, None)
    if load is None or use is None:
        return False
    is_zero = load.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and load.argrepr in ("0", "")
    return is_zero and load.argval == 0 and (use.opname == "BINARY_SUBSCR" or use.argrepr == "[]")


def _restore_first_of_scalar(torch: ModuleType) -> None:
    """Make `loss.data[0]` the number, as it was when a loss had one dimension.

    Only that very expression changes, and it is an error today. Replacing `__getitem__` would slow
    all indexing, and a subclass as the result of `.data` would spread through the program.
    """
    original = torch.Tensor.data

    def data(self: Any) -> Any:
        tensor = original.__get__(self)
        if type(tensor) is torch.Tensor and tensor.dim() == 0:
            caller = sys._getframe(1)
            if _takes_item_zero(caller.f_code, caller.f_lasti):
                return (tensor.item(),)
        return tensor

    torch.Tensor.data = property(data, original.__set__, original.__delete__)


def _tolerate_unscriptable(torch: ModuleType) -> None:
    """A function that TorchScript once compiled may call a library that it no longer can."""
    original = torch.jit.script

    @functools.wraps(original)
    def script(obj: Any, optimize: Any = None, _frames_up: int = 0, *args: Any, **kw: Any) -> Any:
        try:
            return original(obj, optimize, _frames_up + 1, *args, **kw)
        except Exception as error:
            # PyTorch calls this too, for the callees of scripted code, and needs the error.
            caller = sys._getframe(1).f_globals.get("__name__", "")
            if not inspect.isfunction(obj) or caller.startswith("torch."):
                raise
            reason = str(error).strip().partition("\n")[0]
        warnings.warn(
            f"torch.jit.script cannot compile {obj.__qualname__}, so sureops leaves it as plain "
            f"Python: {reason}",
            RuntimeWarning,
            stacklevel=2,
        )
        return obj

    script.__module__ = torch.jit.__name__  # For pickle.
    torch.jit.script = script
