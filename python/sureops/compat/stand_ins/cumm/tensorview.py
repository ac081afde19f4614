"""A wrapper round a NumPy array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = ["Tensor", "from_numpy"]


class Tensor:
    def __init__(self, array: NDArray[Any]) -> None:
        self._array = np.asarray(array)

    @property
    def shape(self) -> list[int]:
        return list(self._array.shape)

    def dim(self, axis: int) -> int:
        return int(self._array.shape[axis])

    def cpu(self) -> "Tensor":
        return self

    def numpy(self) -> NDArray[Any]:
        """Return a copy."""
        return self._array.copy()

    def numpy_view(self) -> NDArray[Any]:
        return self._array


def from_numpy(array: NDArray[Any]) -> Tensor:
    return Tensor(array)
