"""Parameters that functions have lost, or that have lost their defaults."""

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any


def _ignoring(function: Callable[..., Any], parameter: str) -> Callable[..., Any]:
    """Let `function` take the last parameter that it once had, by name or by position."""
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


def restore_verbose(schedulers: ModuleType) -> None:
    schedulers.LRScheduler.verbose = False
    for scheduler in set(filter(lambda value: isinstance(value, type), vars(schedulers).values())):
        if issubclass(scheduler, schedulers.LRScheduler) and "__init__" in vars(scheduler):
            scheduler.__init__ = _ignoring(scheduler.__init__, "verbose")


def restore_default_loader(yaml: ModuleType) -> None:
    def with_safe_default(load: Callable[..., Any]) -> Callable[..., Any]:
        return functools.wraps(load)(lambda stream, Loader=yaml.SafeLoader: load(stream, Loader))

    for name in ("load", "load_all"):
        setattr(yaml, name, with_safe_default(getattr(yaml, name)))


def restore_verify(yapf_api: ModuleType) -> None:
    vars(yapf_api)["FormatCode"] = _ignoring(yapf_api.FormatCode, "verify")
