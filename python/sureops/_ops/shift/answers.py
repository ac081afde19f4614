"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer, floats

# Long enough to fill the widest vectors.
_RAMP = floats(np.arange(1, 41).reshape(1, 1, 40, 1))

ANSWERS = [
    KnownAnswer(
        "shift",
        (_RAMP, floats([0]), floats([-0.25])),
        _RAMP - 0.25,
        [[1]] * 39 + [[0.75]],
    )
]
