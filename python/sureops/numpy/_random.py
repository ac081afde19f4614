"""Where the NumPy functions get their random numbers."""

from typing import TypeAlias

import numpy as np

from sureops._errors import refusal

Seed: TypeAlias = "int | np.random.Generator | None"


def generator(names: str, rng: Seed) -> "np.random.Generator":
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise refusal(
            names, f"{{rng}} is {rng!r}; expected a seed of at least 0, a Generator or None"
        ) from None
