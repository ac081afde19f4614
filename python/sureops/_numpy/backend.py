"""What a function needs of its array library: here NumPy. `_ops/backend.py` explains each name."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from sureops._errors import refusal
from sureops._numpy.kernels import kernels as kernels

Array: TypeAlias = np.ndarray[Any, Any]
NewArray: TypeAlias = Array
Seed: TypeAlias = "int | np.random.Generator | None"
Function = TypeVar("Function")


def public(function: Function) -> Function:
    return function


def is_eager(values: Iterable[Any]) -> bool:
    return True


def is_tensor(value: Any) -> bool:
    return False


def detached(value: Any) -> Any:
    return value


def is_captured(value: Any) -> bool:
    return False


def must_stay_on_gpu(first: Any, second: Any) -> bool:
    return False


def for_derivatives(**arguments: Any) -> dict[str, Any]:
    return {}


def shape_of(value: Any) -> Sequence[int]:
    try:
        return tuple(np.shape(value))
    except (TypeError, ValueError, RuntimeError):
        return ()


def from_list(names: str, name: str, value: Any) -> Any:
    return value


class Random:
    def __init__(self, names: str, rng: Any) -> None:
        try:
            self.generator = np.random.default_rng(rng)
        except (TypeError, ValueError):
            raise refusal(
                names, f"{{rng}} is {rng!r}; expected a seed of at least 0, a Generator or None"
            ) from None

    def uniform(self, *shape: int) -> Any:
        return self.generator.random(shape)

    def uniform_beside(self, count: int, beside: Any) -> Any:
        return self.uniform(count)

    def permutation(self, length: int, beside: Any, *, anywhere: bool = False) -> Any:
        return self.generator.permutation(length)

    def seed(self) -> Any:
        return self.generator.integers(1 << 62)
