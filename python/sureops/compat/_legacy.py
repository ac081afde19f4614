"""What old training scripts expect of their libraries, and newer releases have removed."""

import functools
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any


def _restore_aliases(numpy: ModuleType) -> None:
    for builtin in (bool, int, float, complex, str, object):
        vars(numpy).setdefault(builtin.__name__, builtin)


def _ignoring(function: Callable[..., Any], parameter: str) -> Callable[..., Any]:
    """Let `function` take the last parameter that it once had, by name or by position."""
    import inspect  # Slow to import, and every child process loads this module.

    parameters = inspect.signature(function).parameters
    if parameter in parameters:
        return function
    kinds = [each.kind for each in parameters.values()]
    takes_any = inspect.Parameter.VAR_POSITIONAL in kinds
    position = None if takes_any else kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD)

    @functools.wraps(function)
    def tolerant(*args: Any, **kwargs: Any) -> Any:
        kwargs.pop(parameter, None)
        return function(*(args[:-1] if len(args) - 1 == position else args), **kwargs)

    return tolerant


def _restore_verbose(schedulers: ModuleType) -> None:
    schedulers.LRScheduler.verbose = False
    for scheduler in set(filter(lambda value: isinstance(value, type), vars(schedulers).values())):
        if issubclass(scheduler, schedulers.LRScheduler) and "__init__" in vars(scheduler):
            scheduler.__init__ = _ignoring(scheduler.__init__, "verbose")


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


def _restore_default_loader(yaml: ModuleType) -> None:
    def with_safe_default(load: Callable[..., Any]) -> Callable[..., Any]:
        return functools.wraps(load)(lambda stream, Loader=yaml.SafeLoader: load(stream, Loader))

    for name in ("load", "load_all"):
        setattr(yaml, name, with_safe_default(getattr(yaml, name)))


def _restore_verify(yapf_api: ModuleType) -> None:
    vars(yapf_api)["FormatCode"] = _ignoring(yapf_api.FormatCode, "verify")


RESTORERS: dict[str, Callable[[ModuleType], None]] = {
    "numpy": _restore_aliases,
    "torch": _restore_function_calls,
    "torch.optim.lr_scheduler": _restore_verbose,
    "yaml": _restore_default_loader,
    "yapf.yapflib.yapf_api": _restore_verify,
}
