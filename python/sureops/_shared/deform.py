"""Arguments of the deformable convolutions."""

from collections.abc import Sequence
from typing import Any

PerAxis = int | Sequence[int]


def per_axis(value: Any, axes: int) -> Any:
    """Repeat a lone number. The C library checks the rest."""
    if isinstance(value, (tuple, list)) or getattr(value, "ndim", 0) != 0:
        return value
    return (value,) * axes
