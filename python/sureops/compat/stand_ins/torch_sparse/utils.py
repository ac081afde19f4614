"""Small functions that other packages import from here."""

from typing import Any

from torch import Tensor

import sureops.torch as native


def index_sort(inputs: Tensor, max_value: int | None = None) -> tuple[Tensor, Tensor]:
    """Sort a vector of indices stably. Return it, and the old position of each."""
    return native.index_sort(inputs)


def is_scalar(other: Any) -> bool:
    return isinstance(other, (int, float))
