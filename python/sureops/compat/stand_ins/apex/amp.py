"""apex's mixed precision, as it behaves at level O0: nothing is cast and no loss is scaled."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any, TypeVar

__all__ = [
    "float_function",
    "half_function",
    "init",
    "initialize",
    "load_state_dict",
    "master_params",
    "promote_function",
    "scale_loss",
    "state_dict",
]

T = TypeVar("T")


def _warn(request: str) -> None:
    warnings.warn(
        f"apex is not installed, so {request} has no effect and the model keeps its precision; "
        "torch.autocast gives mixed precision",
        RuntimeWarning,
        stacklevel=3,
    )


def float_function(fn: T) -> T:
    return fn


half_function = promote_function = float_function


@contextlib.contextmanager
def scale_loss(loss: T, optimizers: Any, *args: Any, **kwargs: Any) -> Iterator[T]:
    yield loss


class _Handle:
    scale_loss = staticmethod(scale_loss)

    def is_active(self) -> bool:
        return False


def init(enabled: bool = True, *args: Any, **kwargs: Any) -> _Handle:
    if enabled:
        _warn("amp.init(enabled=True)")
    return _Handle()


def initialize(
    models: Any, optimizers: Any = None, enabled: bool = True, opt_level: str = "O1", **kwargs: Any
) -> Any:
    if opt_level not in ("O0", "O1", "O2", "O3"):
        raise ValueError(
            f"amp.initialize: opt_level is {opt_level!r}; it must be 'O0', 'O1', 'O2' or 'O3', "
            "with the letter O"
        )
    if enabled and opt_level != "O0":
        _warn(f"opt_level={opt_level!r}")
    return models if optimizers is None else (models, optimizers)


def master_params(optimizer: Any) -> Iterator[Any]:
    return (parameter for group in optimizer.param_groups for parameter in group["params"])


def state_dict() -> dict[str, Any]:
    return {}


def load_state_dict(state_dict: dict[str, Any]) -> None:
    """The state is that of the loss scalers, and there are none."""
